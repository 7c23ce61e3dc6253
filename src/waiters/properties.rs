//! Whatever a failure says, its reply is within the limits of the caller's service.

use jiff::Timestamp;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::{CustomResource, Report, Waiter};
use crate::model::{Code, Error};
use crate::ports::Reply;

/// Up to `bytes` or so, of characters that grow by up to six times in JSON.
fn text(bytes: usize) -> impl Strategy<Value = String> {
    let piece = "[a-z \"\\\\\n\u{1}é€😀]{1,12}";
    (piece, 0..bytes, piece).prop_map(|(start, bytes, filler)| {
        format!("{start}{}", filler.repeat(bytes / filler.len()))
    })
}

/// With ids up to the longest that CloudFormation allows.
fn resource() -> impl Strategy<Value = CustomResource> {
    ("[a-z:/]{1,256}", "[a-z]{1,255}", "[ -!#-\\[]{1,1024}").prop_map(
        |(stack, logical, physical)| CustomResource {
            url: serde_json::from_value(json!("url")).unwrap(),
            stack_id: stack,
            request_id: "00000000-0000-4000-8000-000000000000".into(),
            logical_id: logical,
            physical_id: physical,
            answer_by: Timestamp::UNIX_EPOCH,
        },
    )
}

fn report(message: &str, has_ended: bool) -> Report {
    Report {
        status: json!({"Summary": message}),
        attribute_names: &[],
        verdict: has_ended.then(|| Err(Error::new(Code::StepFailed, message))),
    }
}

proptest! {
    #[test]
    fn a_failed_resource_is_told_so_and_why_in_4096_bytes(
        resource in resource(),
        message in text(9000),
        has_ended: bool,
    ) {
        let waiter = Waiter::CustomResource(resource.clone());
        let reply = waiter.reply(&report(&message, has_ended), resource.answer_by);
        let Some(Reply::Upload { body, .. }) = reply else { panic!("{reply:?}") };
        prop_assert!(body.len() <= 4096, "{} bytes", body.len());

        let body: Value = serde_json::from_str(&body).unwrap();
        prop_assert_eq!(&body["Status"], "FAILED");
        prop_assert_eq!(&body["PhysicalResourceId"], &resource.physical_id);
        prop_assert_eq!(&body["StackId"], &resource.stack_id);
        let reason = body["Reason"].as_str().unwrap();
        let code = if has_ended { "Gatepost.StepFailed: " } else { "Gatepost.TimedOut: " };
        prop_assert!(reason.starts_with(code), "{reason}");
        prop_assert_eq!(reason.chars().last(), message.chars().last());
    }

    #[test]
    fn a_failed_task_gets_its_whole_status_or_else_as_much_of_the_message_as_fits(
        message in text(60_000),
    ) {
        let report = report(&message, true);
        let waiter = Waiter::Task(serde_json::from_value(json!("token")).unwrap());
        let reply = waiter.reply(&report, Timestamp::UNIX_EPOCH);
        let Some(Reply::TaskFailure { cause, .. }) = reply else { panic!("{reply:?}") };
        prop_assert!(cause.len() <= 32_768, "{} bytes", cause.len());

        if report.status.to_string().len() <= 32_768 {
            prop_assert_eq!(serde_json::from_str::<Value>(&cause).unwrap(), report.status);
        } else {
            prop_assert!(message.starts_with(cause.trim_end_matches('…')));
            prop_assert!(cause.len() >= message.len().min(32_760));
        }
    }
}
