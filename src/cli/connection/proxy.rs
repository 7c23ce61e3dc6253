//! The proxy that the environment names.
//!
//! Only HTTPS takes it. Plain HTTP goes to the sandbox, or to a container's or an instance's source
//! of credentials: a proxy cannot reach those, and must not see what they are sent.

use aws_smithy_http_client::proxy::ProxyConfig;
use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;

use crate::cli::failure::{Failure, Outcome};
use crate::config::variable;

pub struct Proxy {
    pub config: ProxyConfig,
    matcher: Matcher,
}

impl Proxy {
    pub fn from_environment() -> Outcome<Option<Self>> {
        let in_either_case = |name: &str| variable(name).or_else(|| variable(&name.to_lowercase()));
        let Some(url) = in_either_case("HTTPS_PROXY") else { return Ok(None) };
        // The value is left out, since it may hold a password.
        let unfit = || {
            Failure::usage(
                "HTTPS_PROXY is not a URL such as http://user:password@host:3128; write any /, ? \
                 or # in the password as %2F, %3F or %23",
            )
        };
        Self::at(&url, &in_either_case("NO_PROXY").unwrap_or_default()).map(Some).ok_or_else(unfit)
    }

    /// The SDK's `ProxyConfig::from_env` would go round a proxy whose URL it cannot read.
    fn at(url: &str, exceptions: &str) -> Option<Self> {
        let url = if url.contains("://") { url.to_owned() } else { format!("http://{url}") };
        // One of these in a password ends the address early, and makes the user's name the host.
        if url.split_once("://")?.1.trim_end_matches('/').contains(['/', '?', '#']) {
            return None;
        }
        Some(Self {
            config: ProxyConfig::https(&url).ok()?.no_proxy(exceptions),
            matcher: Matcher::builder().https(url).no(exceptions).build_strict().ok()?,
        })
    }

    pub fn carries(&self, to: &Uri) -> bool {
        self.matcher.intercept(to).is_some()
    }
}
