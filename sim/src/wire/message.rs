//! A request and its response, in whichever protocol the request came.

use std::io;

use hyper::Response;
use serde_json::{Value, json};

use super::query;
use crate::error::{ApiError, Reply};
use crate::json::object;

#[derive(Clone, Copy)]
enum Protocol {
    Json,
    Query,
    /// A GET of a presigned URL.
    Download,
}

pub struct Message {
    protocol: Protocol,
    /// The prefix of a JSON request's target, or the API version of a Query request.
    pub service: String,
    pub operation: String,
    /// As JSON, whatever it was sent as.
    pub input: Vec<u8>,
    pub sender: Sender,
}

/// What a request's headers say of where it is from.
#[derive(Default)]
pub struct Sender {
    /// The access key and the Region of its signature.
    pub key: Option<String>,
    pub region: Option<String>,
    /// The simulator's URL, if the request came through a socket.
    pub origin: Option<String>,
}

impl Sender {
    /// `authorization` has `Credential=KEY/DATE/REGION/…`.
    pub fn read(authorization: Option<&str>, host: Option<&str>) -> Self {
        let scope = authorization.and_then(|header| header.split_once("Credential="));
        let part = |index| Some(scope?.1.split('/').nth(index)?.to_owned());
        Self { key: part(0), region: part(2), origin: host.map(|host| format!("http://{host}")) }
    }
}

impl Message {
    /// Only JSON requests have an `X-Amz-Target` header.
    pub fn read(target: Option<&str>, body: &[u8], sender: Sender) -> Self {
        if let Some((service, operation)) = target.and_then(|target| target.split_once('.')) {
            let (service, operation) = (service.to_owned(), operation.to_owned());
            return Self {
                protocol: Protocol::Json,
                service,
                operation,
                input: body.to_vec(),
                sender,
            };
        }
        let mut form = query::read_form(body);
        let mut take = |name| form.remove(name)?.as_str().map(str::to_owned);
        Self {
            protocol: Protocol::Query,
            service: take("Version").unwrap_or_default(),
            operation: take("Action").unwrap_or_default(),
            input: Value::Object(form).to_string().into_bytes(),
            sender,
        }
    }

    pub fn download(path: &str) -> Self {
        Self {
            protocol: Protocol::Download,
            service: super::S3.to_owned(),
            operation: "GetObject".to_owned(),
            input: json!({"Key": path}).to_string().into_bytes(),
            sender: Sender::default(),
        }
    }

    /// The HTTP response, and the reply as the log of calls keeps it.
    pub fn respond(
        &self,
        reply: Reply,
        request_id: &str,
    ) -> (io::Result<Response<String>>, Result<String, String>) {
        let (reply, content_type) = match self.protocol {
            Protocol::Json => (reply, "application/x-amz-json-1.1"),
            Protocol::Query => (reply.map_err(query::in_dialect), "text/xml"),
            Protocol::Download => (reply, "application/octet-stream"),
        };
        let logged = reply.as_ref().map(Value::to_string).map_err(|error| error.code.clone());
        let status = match (self.protocol, &reply) {
            (_, Ok(_)) => 200,
            (Protocol::Download, Err(error)) => s3_status(error),
            (_, Err(error)) => error.status(),
        };
        let body = match (self.protocol, reply) {
            (Protocol::Json, Ok(_)) => logged.clone().unwrap_or_default(),
            (Protocol::Json, Err(error)) => {
                let (code, message, ids) = (&error.code, &error.message, &error.resource_ids);
                object(json!({"__type": code, "message": message, "resourceIds": ids})).to_string()
            }
            (Protocol::Query, Ok(output)) => {
                query::write_output(&self.operation, &output, request_id)
            }
            (Protocol::Download, Ok(blob)) => blob.as_str().unwrap_or_default().to_owned(),
            (Protocol::Query | Protocol::Download, Err(error)) => {
                query::write_error(&error, request_id)
            }
        };
        let response = Response::builder()
            .status(status)
            .header("content-type", content_type)
            .header("x-amzn-requestid", request_id)
            .body(body);
        (response.map_err(io::Error::other), logged)
    }
}

fn s3_status(error: &ApiError) -> u16 {
    match error.code.as_str() {
        "AccessDeniedException" => 403,
        "NoSuchKey" => 404,
        "ThrottlingException" => 503,
        _ => error.status(),
    }
}
