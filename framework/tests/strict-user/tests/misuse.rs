//! Each misuse of `#[job]` gets an error that points at its token. `TRYBUILD=overwrite` renews the snapshots.

#[test]
fn each_misuse_is_explained_at_its_token() {
    trybuild::TestCases::new().compile_fail("tests/misuse/*.rs");
}
