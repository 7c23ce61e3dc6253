//! The response to a CloudFormation custom resource request.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::model::{Error, Secret, clip};
use crate::ports::Reply;

const MAX_BODY_BYTES: usize = 4096;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CustomResource {
    pub url: Secret,
    pub stack_id: String,
    pub request_id: String,
    pub logical_id: String,
    pub physical_id: String,
    /// A little before CloudFormation gives up.
    pub answer_by: Timestamp,
}

impl CustomResource {
    pub fn response(&self, verdict: &Result<Vec<(&'static str, String)>, Error>) -> Reply {
        let mut body = json!({
            "Status": if verdict.is_ok() { "SUCCESS" } else { "FAILED" },
            "StackId": self.stack_id,
            "RequestId": self.request_id,
            "LogicalResourceId": self.logical_id,
            "PhysicalResourceId": self.physical_id,
        });
        match verdict {
            Ok(data) if data.is_empty() => {}
            Ok(data) => body["Data"] = data.iter().cloned().collect(),
            Err(error) => add_reason(
                &mut body,
                &format!("{}: {}", error.code.error_type(), error.for_caller()),
            ),
        }
        Reply::Upload { url: self.url.clone(), body: body.to_string() }
    }
}

/// As much of `reason` as fits. The middle goes: the start says what failed, and the end of a log
/// tail says why.
fn add_reason(body: &mut Value, reason: &str) {
    body["Reason"] = reason.into();
    let mut keep = reason.len().min(MAX_BODY_BYTES);
    while body.to_string().len() > MAX_BODY_BYTES && keep > 0 {
        keep = keep * 9 / 10;
        let end = &reason[reason.ceil_char_boundary(reason.len() - keep / 2)..];
        body["Reason"] = format!("{}{end}", clip(reason, keep / 2)).into();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_reason_keeps_its_start_and_end_within_the_limit() {
        let resource = CustomResource {
            url: serde_json::from_str("\"u\"").unwrap(),
            stack_id: "s".repeat(200),
            request_id: "r".into(),
            logical_id: "l".into(),
            physical_id: "p".repeat(1024),
            answer_by: Timestamp::UNIX_EPOCH,
        };
        let error = Error::invalid(format!("start{}end", "\"é\n".repeat(5000)));
        let Reply::Upload { body, .. } = resource.response(&Err(error)) else { panic!() };
        assert!((3000..=4096).contains(&body.len()), "{}", body.len());
        let body: Value = serde_json::from_str(&body).unwrap();
        let reason = body["Reason"].as_str().unwrap();
        assert!(reason.starts_with("Gatepost.InvalidSpec: start") && reason.ends_with("end"));
    }
}
