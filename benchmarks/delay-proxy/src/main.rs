//! A loopback TCP proxy that delays the bytes in each direction, as distance would.
//!
//! Prints the port that it listens on, and exits when standard input closes. It uses threads because
//! tokio's timer ticks once a millisecond, which is as long as the delay itself.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::process::exit;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

fn main() -> io::Result<()> {
    let Some((server_port, delay)) = parse_arguments() else {
        eprintln!("usage: delay-proxy SERVER_PORT MICROSECONDS_EACH_WAY");
        exit(2);
    };
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    println!("{}", listener.local_addr()?.port());
    thread::spawn(|| {
        io::stdin().lines().map_while(Result::ok).for_each(drop);
        exit(0);
    });
    loop {
        let (client, _) = listener.accept()?;
        let server = TcpStream::connect((Ipv4Addr::LOCALHOST, server_port))?;
        relay(client.try_clone()?, server.try_clone()?, delay)?;
        relay(server, client, delay)?;
    }
}

fn parse_arguments() -> Option<(u16, Duration)> {
    let mut args = std::env::args().skip(1);
    Some((args.next()?.parse().ok()?, Duration::from_micros(args.next()?.parse().ok()?)))
}

/// Reads on one thread and writes on another, so that the delay does not limit throughput.
fn relay(mut source: TcpStream, mut sink: TcpStream, delay: Duration) -> io::Result<()> {
    sink.set_nodelay(true)?;
    let (sender, in_flight) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = vec![0; 256 * 1024];
        while let Ok(length @ 1..) = source.read(&mut buffer) {
            if sender.send((Instant::now() + delay, buffer[..length].to_vec())).is_err() {
                break;
            }
        }
    });
    thread::spawn(move || {
        for (arrival, bytes) in in_flight {
            thread::sleep(arrival.saturating_duration_since(Instant::now()));
            if sink.write_all(&bytes).is_err() {
                break;
            }
        }
        // Fails only if the other end has gone already.
        _ = sink.shutdown(Shutdown::Write);
    });
    Ok(())
}
