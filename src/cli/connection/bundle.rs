//! The certificate authorities that the user trusts in place of the system's.
//!
//! The SDK reads neither setting: <https://github.com/awslabs/aws-sdk-rust/issues/1362>

use std::fs;

use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use crate::cli::failure::{Failure, Outcome};
use crate::config::variable;

pub struct Bundle {
    pub path: String,
    /// Each is one certificate, in PEM. There is at least one.
    pub certificates: Vec<String>,
}

impl Bundle {
    pub async fn find(profile: Option<String>) -> Outcome<Option<Self>> {
        let (setting, path) = match variable("AWS_CA_BUNDLE") {
            Some(path) => ("AWS_CA_BUNDLE", Some(path)),
            None => ("the profile's ca_bundle", in_profile(profile).await),
        };
        let Some(path) = path else { return Ok(None) };
        let unfit = |why: &str| Failure::usage(format!("{setting} names {path}, which {why}"));
        let bytes = fs::read(&path).map_err(|error| unfit(&format!("cannot be read: {error}")))?;
        let certificates = usable(&String::from_utf8_lossy(&bytes));
        if certificates.is_empty() {
            return Err(unfit("holds no certificate in PEM form"));
        }
        Ok(Some(Self { path, certificates }))
    }
}

/// A config file that cannot be read is reported by whatever needs credentials from it.
#[expect(clippy::default_trait_access, reason = "aws-config does not export these types")]
async fn in_profile(profile: Option<String>) -> Option<String> {
    let (files, variables, paths) = (Default::default(), Default::default(), Default::default());
    let profiles = aws_config::profile::load(&files, &variables, &paths, profile.map(Into::into));
    profiles.await.ok()?.get("ca_bundle").filter(|path| !path.is_empty()).map(str::to_owned)
}

/// The SDK panics at a certificate that it cannot parse. One such must not spoil a bundle of many.
fn usable(text: &str) -> Vec<String> {
    let is_usable = |pem: &&str| {
        let parsed = CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<Vec<_>, _>>();
        parsed.is_ok_and(|all| RootCertStore::empty().add_parsable_certificates(all) == (1, 0))
    };
    let sections = text.trim_start_matches('\u{feff}').split_inclusive("-----END CERTIFICATE-----");
    sections.filter(is_usable).map(str::to_owned).collect()
}
