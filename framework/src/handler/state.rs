use std::any::Any;
use std::sync::Arc;

/// The values that handlers borrow, found by type. There are few, so a list beats a map.
#[derive(Default)]
pub(crate) struct StateMap(Vec<Box<dyn Any + Send + Sync>>);

impl StateMap {
    pub(crate) fn insert<T: Send + Sync + 'static>(&mut self, value: T) {
        // Boxed twice, because `Any` can be asked for `Box<dyn Trait>` and not for `dyn Trait`.
        self.0.push(Box::new(Box::new(value)));
    }

    /// Finds the last value that is a `T`, an `Arc<T>` or a `Box<T>`.
    pub(super) fn get<T: ?Sized + 'static>(&self) -> Option<&T> {
        self.0.iter().rev().find_map(|value| {
            let plain = value.downcast_ref::<Box<T>>().map(|value| &**value);
            plain
                .or_else(|| value.downcast_ref::<Box<Arc<T>>>().map(|value| &***value))
                .or_else(|| value.downcast_ref::<Box<Box<T>>>().map(|value| &***value))
        })
    }
}
