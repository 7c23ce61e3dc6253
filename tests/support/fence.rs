//! Keeping the command from every image registry that is not on loopback.
//!
//! A stack asks the command about any image outside ECR, and a name such as `repo/web:1` means
//! Docker Hub. So each command gets a proxy that forwards nothing.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::LazyLock;

static PROXY: LazyLock<String> = LazyLock::new(|| {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            // A connection that is closed with a request unread is reset, which looks like an outage.
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            lines.take_while(|line| !line.is_empty()).for_each(drop);
            let _gone = client.write_all(b"HTTP/1.1 403 Forbidden\r\ncontent-length: 0\r\n\r\n");
        }
    });
    address
});

pub fn variables() -> [(&'static str, &'static str); 2] {
    [("HTTPS_PROXY", PROXY.as_str()), ("NO_PROXY", "127.0.0.1,localhost")]
}
