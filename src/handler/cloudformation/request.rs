//! A custom resource request. Its properties are read later, so that bad ones can still be
//! answered.

use std::time::Duration;

use http::Uri;
use jiff::Timestamp;
use serde::Deserialize;

use crate::handler::malformed;
use crate::model::{Author, Error, Secret, clip, digest, quoted};
use crate::spec::{Input, Problems, take_author};
use crate::waiters::CustomResource;

const DEFAULT_SERVICE_TIMEOUT: u64 = 3600;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Request {
    #[serde(rename = "RequestType", default)]
    kind: String,
    #[serde(rename = "ResponseURL")]
    response_url: Secret,
    pub stack_id: String,
    #[serde(rename = "RequestId")]
    id: String,
    #[serde(default)]
    pub resource_type: String,
    pub logical_resource_id: String,
    physical_resource_id: Option<String>,
    #[serde(default)]
    pub resource_properties: Input,
    #[serde(default)]
    pub old_resource_properties: Input,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Create,
    Update,
    Delete,
}

impl Request {
    pub fn read(payload: &str, any_url: bool) -> Result<Self, Error> {
        let request: Self =
            serde_json::from_str(payload).map_err(|error| malformed("the request", &error))?;
        if !any_url && !is_on_s3(request.response_url.expose()) {
            return Err(Error::invalid("ResponseURL must be HTTPS on Amazon S3"));
        }
        Ok(request)
    }

    pub fn action(&self) -> Result<Action, Error> {
        match self.kind.as_str() {
            "Create" => Ok(Action::Create),
            "Update" => Ok(Action::Update),
            "Delete" => Ok(Action::Delete),
            other => Err(Error::invalid(format!("RequestType: {} is unknown", quoted(other)))),
        }
    }

    /// The same for each delivery of this request, and for no other request.
    pub fn unique_id(&self) -> String {
        format!("resource#{}", digest(&(&self.stack_id, &self.logical_resource_id, &self.id)))
    }

    /// Made once, from the Create request. A change would make CloudFormation send a Delete.
    pub fn physical_id(&self) -> String {
        let given = self.physical_resource_id.clone().filter(|id| !id.is_empty());
        given.unwrap_or_else(|| format!("gatepost-{}", &digest(&self.unique_id())[..20]))
    }

    /// The spec: the properties, less CloudFormation's own and the author's.
    pub fn properties(&self) -> Input {
        let mut properties = self.resource_properties.clone();
        for key in ["ServiceToken", "ServiceTimeout", "Actor", "Note"] {
            properties.take(key);
        }
        properties
    }

    /// Unless the properties name an actor, that is the stack.
    pub fn author(&self) -> Result<Author, Problems> {
        let Author { actor, note } = take_author(&mut self.resource_properties.clone())?;
        Ok(Author { actor: actor.or(self.stack_as_author().actor), note })
    }

    pub fn stack_as_author(&self) -> Author {
        let stack = self.stack_id.split('/').nth(1).unwrap_or_default();
        Author { actor: Some(format!("CloudFormation stack {}", clip(stack, 128))), note: None }
    }

    pub fn resource(&self, received_at: Timestamp) -> CustomResource {
        let given = self
            .resource_properties
            .get("ServiceTimeout")
            .and_then(|given| given.text()?.parse().ok());
        let timeout = Duration::from_secs(
            given.unwrap_or(DEFAULT_SERVICE_TIMEOUT).min(DEFAULT_SERVICE_TIMEOUT),
        );
        // CloudFormation's clock started before ours, and the answer takes a wake-up to send.
        let margin = (timeout / 5).min(Duration::from_mins(2));
        CustomResource {
            url: self.response_url.clone(),
            stack_id: self.stack_id.clone(),
            request_id: self.id.clone(),
            logical_id: self.logical_resource_id.clone(),
            physical_id: self.physical_id(),
            answer_by: received_at + timeout - margin,
        }
    }
}

/// Each partition's `dnsSuffix`, from
/// <https://github.com/boto/botocore/blob/develop/botocore/data/partitions.json>.
const PARTITIONS: [&str; 7] = [
    ".amazonaws.com",
    ".amazonaws.com.cn",
    ".amazonaws.eu",
    ".c2s.ic.gov",
    ".cloud.adc-e.uk",
    ".csp.hci.ic.gov",
    ".sc2s.sgov.gov",
];

/// Anything else would let a caller aim gatepost's uploads at a host of their choosing.
pub fn is_on_s3(url: &str) -> bool {
    let Ok(uri) = url.parse::<Uri>() else { return false };
    // The whole authority, so that a user name or a port does not match.
    let authority = uri
        .authority()
        .map(http::uri::Authority::as_str)
        .filter(|authority| !authority.contains('@'));
    let Some(name) = PARTITIONS.iter().find_map(|suffix| authority?.strip_suffix(suffix)) else {
        return false;
    };
    let is_region = |label: &str| {
        label.split('-').count() >= 3 && label.ends_with(|c: char| c.is_ascii_digit())
    };
    let on_s3 = match name.rsplit('.').collect::<Vec<_>>()[..] {
        [region, "s3" | "s3-fips", ..] | [region, "dualstack", "s3" | "s3-fips", ..]
            if is_region(region) =>
        {
            true
        }
        [service, ..] => service == "s3" || service.starts_with("s3-"),
        [] => false,
    };
    uri.scheme_str() == Some("https") && on_s3
}

#[cfg(test)]
mod tests {
    use super::is_on_s3;

    #[test]
    fn only_https_on_s3_is_a_response_url() {
        for host in [
            "b.s3.amazonaws.com",
            "b.s3.eu-west-1.amazonaws.com",
            "b.s3-eu-west-1.amazonaws.com",
            "b.s3.cn-north-1.amazonaws.com.cn",
            "b.s3-fips.us-gov-west-1.amazonaws.com",
            "b.s3-fips.dualstack.us-east-1.amazonaws.com",
            "b.s3-fips-us-gov-west-1.amazonaws.com",
            "b.s3.us-iso-east-1.c2s.ic.gov",
        ] {
            assert!(is_on_s3(&format!("https://{host}/a%3Ab?X-Amz-Signature=c")), "{host}");
            assert!(!is_on_s3(&format!("http://{host}/a")), "{host}");
        }
        for authority in [
            "example.com",
            "b.s3.amazonaws.com.example.com",
            "b.s3.amazonaws.com@example.com",
            "b.s3.amazonaws.com:8443",
            "example.com/b.s3.amazonaws.com",
            "s3-x.eu-west-1.elb.amazonaws.com",
            "s3-fips.eu-west-1.elb.amazonaws.com",
            "s3.execute-api.eu-west-1.amazonaws.com",
        ] {
            assert!(!is_on_s3(&format!("https://{authority}/a")), "{authority}");
        }
    }
}
