//! Reading one image from its registry.
//!
//! No reason repeats an address or a registry's own words, since either may hold a credential.

use std::error::Error;
use std::io;
use std::net::IpAddr;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use futures_util::future::try_join_all;
use oci_client::client::{Certificate, CertificateEncoding, ClientConfig, ClientProtocol};
use oci_client::errors::{OciDistributionError, OciErrorCode};
use oci_client::{Client, Reference, RegistryOperation};

use super::login::{self, Login};
use crate::aws::fault::causes;
use crate::cli::connection::{Bundle, cause_of};
use crate::model::{Build, Inspection, KnownImage, Manifest, Platform};

/// For the whole of an inspection, with its retries.
const PATIENCE: Duration = Duration::from_secs(10);

enum Trouble {
    /// The registry has no such thing.
    NotFound,
    /// It may pass.
    Outage(String),
    Lasting(String),
}

pub async fn inspect(image: &str, bundle: Option<&Bundle>) -> Inspection {
    let Ok(reference) = image.parse::<Reference>() else {
        return Inspection::Unknown("its name is not one that a registry takes".into());
    };
    let host = reference.registry();
    let mut outage = format!("{host} did not answer in ten seconds");
    let read = async {
        let reader = Reader {
            client: client(host, bundle)?,
            login: login::to(host).await,
            image: &reference,
        };
        let pauses = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(250))
            .with_max_delay(Duration::from_secs(2))
            .without_max_times();
        let tries = (|| reader.read()).retry(pauses).when(|it| matches!(it, Trouble::Outage(_)));
        let note = |trouble: &Trouble, _| {
            if let Trouble::Outage(why) = trouble {
                outage.clone_from(why);
            }
        };
        tries.notify(note).await
    };
    match tokio::time::timeout(PATIENCE, Box::pin(read)).await {
        Ok(Ok(Some(known))) => Inspection::Known(known),
        Ok(Ok(None)) => absence_from(host),
        Ok(Err(Trouble::NotFound)) => Inspection::Unknown(format!("{host} lacks a part of it")),
        Ok(Err(Trouble::Outage(why) | Trouble::Lasting(why))) => Inspection::Unknown(why),
        Err(_) => Inspection::Unknown(outage),
    }
}

/// A pull-through cache has an image only after its first pull, and only the stack can tell one
/// from another repository of ECR's:
/// <https://docs.aws.amazon.com/AmazonECR/latest/userguide/pull-through-cache.html>
fn absence_from(host: &str) -> Inspection {
    if host.contains(".dkr.ecr") || host.contains(".dkr-ecr") {
        Inspection::Unknown("ECR does not have it, but may fetch it at its first pull".into())
    } else {
        Inspection::Missing
    }
}

fn client(host: &str, bundle: Option<&Bundle>) -> Result<Client, Trouble> {
    // It fails only if it has been done already.
    #[expect(deprecated, reason = "the SDK uses ring too, and aws-lc would be a second TLS stack")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut config = ClientConfig { user_agent: "gatepost", ..ClientConfig::default() };
    // A proxy that inspects TLS signs for registries too. The system's authorities stay, since a
    // bundle for AWS may hold only Amazon's.
    for pem in bundle.iter().flat_map(|it| &it.certificates) {
        let certificate =
            Certificate { encoding: CertificateEncoding::Pem, data: pem.clone().into() };
        config.extra_root_certificates.push(certificate);
    }
    if is_loopback(host) {
        config.protocol = ClientProtocol::Http;
        // Naming a proxy turns the environment's off, which would see the login in the clear.
        config.http_proxy = Some(format!("http://{host}"));
        config.https_proxy.clone_from(&config.http_proxy);
        config.no_proxy = Some("localhost,127.0.0.0/8".into());
    }
    let no_client =
        |_| Trouble::Lasting("this machine's TLS or proxy settings are unusable".into());
    Client::try_from(config).map_err(no_client)
}

fn is_loopback(host: &str) -> bool {
    let name = host.split(':').next().unwrap_or_default();
    name == "localhost" || name.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

struct Reader<'a> {
    client: Client,
    login: Login,
    image: &'a Reference,
}

impl Reader<'_> {
    /// `None` if the registry has no such image.
    async fn read(&self) -> Result<Option<KnownImage>, Trouble> {
        // Left to itself, the client would go on without a token that it was refused. A 404 might
        // then hide a private image.
        let token = self.client.auth(self.image, &self.login.auth, RegistryOperation::Pull).await;
        token.map_err(|error| self.trouble(&error))?;
        let (digest, manifest) = match self.manifest(self.image).await {
            Err(Trouble::NotFound) => return Ok(None),
            read => read?,
        };
        let builds = match manifest {
            Manifest::Artifact => {
                return Err(Trouble::Lasting("it is not a container image".into()));
            }
            Manifest::Image { .. } => {
                vec![self.build(&digest, &Platform::default(), manifest).await?]
            }
            Manifest::Index(entries) => {
                let builds = entries.iter().map(async |entry| {
                    let build = self.image.clone_with_digest(entry.digest.clone());
                    self.build(&entry.digest, &entry.platform, self.manifest(&build).await?.1).await
                });
                try_join_all(builds).await?
            }
        };
        Ok(Some(KnownImage { digest, builds: builds.into_iter().flatten().collect() }))
    }

    async fn manifest(&self, image: &Reference) -> Result<(String, Manifest), Trouble> {
        let pull = self.client.pull_manifest_raw(image, &self.login.auth, &Manifest::MEDIA_TYPES);
        let (bytes, digest) = pull.await.map_err(|error| self.trouble(&error))?;
        Ok((digest, Manifest::read(&bytes).map_err(Trouble::Lasting)?))
    }

    async fn build(
        &self,
        digest: &str,
        listed: &Platform,
        manifest: Manifest,
    ) -> Result<Option<Build>, Trouble> {
        let config = match manifest {
            Manifest::Image { config } => config,
            Manifest::Artifact => return Ok(None),
            Manifest::Index(_) => return Err(Trouble::Lasting("its index lists another".into())),
        };
        let mut bytes = Vec::new();
        let pull = self.client.pull_blob(self.image, config.as_str(), &mut bytes);
        pull.await.map_err(|error| self.trouble(&error))?;
        Build::read(digest, listed, &bytes).map(Some).map_err(Trouble::Lasting)
    }

    fn trouble(&self, error: &OciDistributionError) -> Trouble {
        use OciDistributionError::{
            AuthenticationFailure, RegistryError, RequestError, ServerError, UnauthorizedError,
        };
        let host = self.image.registry();
        let refused = || Trouble::Lasting(self.login.if_refused.clone());
        match error {
            AuthenticationFailure(_) | UnauthorizedError { .. } | ServerError { code: 403, .. } => {
                refused()
            }
            // The client keeps only the code. The first three are those of a 404:
            // <https://github.com/opencontainers/distribution-spec/blob/main/spec.md#error-codes>
            RegistryError { envelope, .. } => match envelope.errors.first().map(|it| &it.code) {
                Some(
                    OciErrorCode::ManifestUnknown
                    | OciErrorCode::NameUnknown
                    | OciErrorCode::NotFound,
                ) => Trouble::NotFound,
                Some(OciErrorCode::Denied | OciErrorCode::Unauthorized) => refused(),
                Some(OciErrorCode::Toomanyrequests) => {
                    Trouble::Lasting(format!("{host} has had too many requests"))
                }
                _ => Trouble::Lasting(format!("{host} refused the request")),
            },
            ServerError { code, .. } => {
                let why = format!("{host} answered with HTTP {code}");
                if *code >= 500 { Trouble::Outage(why) } else { Trouble::Lasting(why) }
            }
            RequestError(request) => {
                let cause = request.source().and_then(|source| causes(source).last());
                let said = request.source().map(|it| format!(" ({})", cause_of(it)));
                let said = said.unwrap_or_default();
                let why = format!("{host} could not be reached{said}");
                // A bad certificate and a proxy's refusal will not pass.
                let is_network = cause.and_then(|it| it.downcast_ref::<io::Error>());
                let may_pass =
                    !request.is_connect() || is_network.is_some_and(|it| it.get_ref().is_none());
                if may_pass { Trouble::Outage(why) } else { Trouble::Lasting(why) }
            }
            _ => Trouble::Lasting(format!("the answer of {host} was not understood")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_stack_can_say_that_ecr_lacks_an_image() {
        for host in ["111122223333.dkr.ecr.eu-west-1.amazonaws.com", "1.dkr-ecr.eu-west-1.on.aws"] {
            assert!(matches!(absence_from(host), Inspection::Unknown(_)), "{host}");
        }
        assert_eq!(absence_from("public.ecr.aws"), Inspection::Missing);
    }
}
