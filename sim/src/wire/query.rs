//! AWS's Query protocol, which Auto Scaling speaks: a form goes in, and XML comes out.
//!
//! Both are translated, so that the rest of the simulator and its log of calls know only JSON.

use serde_json::{Map, Value, json};

use crate::error::ApiError;

const NAMESPACE: &str = "http://autoscaling.amazonaws.com/doc/2011-01-01/";

/// A form has only text, so the members that are something else are known by name.
const LITERALS: [&str; 3] = ["HeartbeatTimeout", "IncludeInstances", "MaxRecords"];
const LISTS: [&str; 5] =
    ["AutoScalingGroupNames", "Filters", "InstanceIds", "LifecycleHookNames", "Values"];
/// The parts of `Filters.member.1.Values.member.1`, the longest key that is simulated.
const DEEPEST_KEY: usize = 6;

/// Reads a form such as `Action=Describe&InstanceIds.member.1=i-0a1b`.
pub fn read_form(body: &[u8]) -> Map<String, Value> {
    let mut tree = json!({});
    for (key, text) in form_urlencoded::parse(body) {
        let leaf = key.splitn(DEEPEST_KEY, '.').fold(&mut tree, |node, part| {
            if !node.is_object() {
                *node = json!({});
            }
            &mut node[part]
        });
        *leaf = Value::from(text);
    }
    match typed("", tree) {
        Value::Object(members) => members,
        _ => Map::new(),
    }
}

fn typed(name: &str, node: Value) -> Value {
    match node {
        Value::Object(mut members) if LISTS.contains(&name) => {
            let Some(Value::Object(items)) = members.remove("member") else { return Value::Null };
            let mut items = Vec::from_iter(items);
            items.sort_by_key(|(position, _)| position.parse::<usize>().ok());
            items.into_iter().map(|(_, item)| typed("", item)).collect()
        }
        Value::Object(members) => {
            members.into_iter().map(|(name, member)| (name.clone(), typed(&name, member))).collect()
        }
        Value::String(text) if LISTS.contains(&name) && text.is_empty() => json!([]),
        Value::String(text) if LITERALS.contains(&name) => {
            serde_json::from_str(&text).unwrap_or(Value::String(text))
        }
        other => other,
    }
}

/// The error under the code that this protocol has for it, so that a fault suits any service.
pub fn in_dialect(error: ApiError) -> ApiError {
    let code = match error.code.as_str() {
        "AccessDeniedException" => "AccessDenied",
        "InvalidParameterException" => "ValidationError",
        "ServerException" => "InternalFailure",
        "ThrottlingException" => "Throttling",
        "UnknownOperationException" => "InvalidAction",
        _ => return error,
    };
    ApiError::new(code, error.message)
}

pub fn write_output(operation: &str, output: &Value, request_id: &str) -> String {
    let result = element(&format!("{operation}Result"), output);
    let metadata = element("ResponseMetadata", &json!({"RequestId": request_id}));
    document(&format!("{operation}Response"), &(result + &metadata))
}

pub fn write_error(error: &ApiError, request_id: &str) -> String {
    let blame = if error.status() < 500 { "Sender" } else { "Receiver" };
    let error = json!({"Type": blame, "Code": error.code, "Message": error.message});
    document("ErrorResponse", &content(&json!({"Error": error, "RequestId": request_id})))
}

fn document(root: &str, content: &str) -> String {
    format!(r#"<{root} xmlns="{NAMESPACE}">{content}</{root}>"#)
}

fn element(name: &str, value: &Value) -> String {
    if value.is_null() { String::new() } else { format!("<{name}>{}</{name}>", content(value)) }
}

fn content(value: &Value) -> String {
    match value {
        Value::Object(members) => members.iter().map(|(name, it)| element(name, it)).collect(),
        Value::Array(items) => items.iter().map(|item| element("member", item)).collect(),
        Value::String(text) => text
            .replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;")
            .replace('\r', "&#13;"),
        literal => literal.to_string(),
    }
}
