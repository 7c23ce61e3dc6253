//! The client of `bridge.py`, through which tests reach any AWS service that ministack has.

use std::io::{BufReader, Write};
use std::net::{SocketAddr, TcpStream};

use serde::Deserialize;
use serde_json::{Value, json};

/// A call that ministack refused, or that botocore would not send.
#[derive(Debug, Deserialize, thiserror::Error)]
#[error("{code}: {message}")]
pub struct CallError {
    /// AWS's error code, or the name of botocore's exception.
    pub code: String,
    pub message: String,
}

#[derive(Clone, Copy, Deserialize)]
pub struct Bridge(SocketAddr);

impl Bridge {
    /// Makes one call, and blocks until it is answered.
    pub fn call(self, service: &str, operation: &str, input: &Value) -> Result<Value, CallError> {
        let request = format!("{}\n", json!([service, operation, input]));
        let answer = TcpStream::connect(self.0).and_then(|mut stream| {
            stream.write_all(request.as_bytes())?;
            Ok(serde_json::from_reader(BufReader::new(stream))?)
        });
        answer.unwrap_or_else(|error| {
            Err(CallError { code: "BridgeUnreachable".into(), message: error.to_string() })
        })
    }
}
