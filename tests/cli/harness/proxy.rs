//! A network between the command and a sandbox, which can lose replies.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use super::Sandbox;

#[derive(Clone)]
pub struct Proxy {
    pub endpoint: String,
    traffic: Arc<Mutex<Traffic>>,
}

#[derive(Default)]
struct Traffic {
    to_lose: usize,
    requests: String,
}

impl Proxy {
    pub fn before(sandbox: &Sandbox) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let proxy = Self { endpoint, traffic: Arc::default() };
        let upstream = sandbox.endpoint().trim_start_matches("http://").to_owned();
        let shared = proxy.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().map(Result::unwrap) {
                let server = TcpStream::connect(&upstream).unwrap();
                shared.carry(&client, &server, |traffic, bytes| {
                    traffic.requests.push_str(&String::from_utf8_lossy(bytes));
                    true
                });
                shared.carry(&server, &client, |traffic, _| {
                    let last = |word| traffic.requests.rfind(word);
                    let is_lost = traffic.to_lose > 0 && last("/invocations") > last("GetCaller");
                    traffic.to_lose -= usize::from(is_lost);
                    !is_lost
                });
            }
        });
        proxy
    }

    /// The next requests to the stack take effect, and then their connections break.
    pub fn lose_replies(&self, count: usize) {
        self.traffic.lock().unwrap().to_lose = count;
    }

    /// Every byte that was sent towards the sandbox.
    pub fn requests(&self) -> String {
        self.traffic.lock().unwrap().requests.clone()
    }

    fn carry(&self, from: &TcpStream, to: &TcpStream, passes: fn(&mut Traffic, &[u8]) -> bool) {
        let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
        let traffic = self.traffic.clone();
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = from.read(&mut buffer) {
                let bytes = &buffer[..count];
                if !passes(&mut traffic.lock().unwrap(), bytes) || to.write_all(bytes).is_err() {
                    break;
                }
            }
            let _ = to.shutdown(Shutdown::Both);
        });
    }
}
