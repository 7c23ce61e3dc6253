//! The user's login to a registry, as Docker keeps it.

use docker_credential::{CredentialRetrievalError, DockerCredential, get_credential};
use oci_client::secrets::RegistryAuth;

pub struct Login {
    pub auth: RegistryAuth,
    /// Why an image is unknown if its registry turns this login away.
    pub if_refused: String,
}

/// With no usable login, the registry is asked as anybody may ask it.
pub async fn to(registry: &str) -> Login {
    use CredentialRetrievalError::{ConfigNotFound, ConfigReadError, NoCredentialConfigured};
    // Docker keeps the login to Docker Hub under an address of old.
    let key = if registry == "docker.io" { "https://index.docker.io/v1/" } else { registry };
    let key = key.to_owned();
    // A credential helper is a program, which may take its time.
    let lack = match tokio::task::spawn_blocking(move || get_credential(&key)).await {
        Ok(Ok(DockerCredential::UsernamePassword(user, password))) => {
            let if_refused = format!("{registry} refused Docker's login");
            return Login { auth: RegistryAuth::Basic(user, password), if_refused };
        }
        Ok(Ok(DockerCredential::IdentityToken(_))) => {
            "Docker's login to it is an identity token, which gatepost cannot use"
        }
        Ok(Err(ConfigNotFound | ConfigReadError | NoCredentialConfigured)) => {
            "Docker has no login to it"
        }
        // The error is left out, since it holds whatever a helper printed.
        Ok(Err(_)) | Err(_) => "Docker gave no usable login to it",
    };
    Login {
        auth: RegistryAuth::Anonymous,
        if_refused: format!("{registry} denied access, and {lack}"),
    }
}
