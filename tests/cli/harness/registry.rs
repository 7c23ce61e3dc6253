//! A real image registry on loopback: Debian's `docker-registry`.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Child, Command};
use std::time::Duration;

use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};

pub const USER: &str = "deployer";
pub const PASSWORD: &str = "hunter2-secret";
/// Its bcrypt hash, which is the only kind that the registry takes.
const HASH: &str = "$2b$04$f6/Ir8samYvzV56eKNq2tuOzx6SBaV6O10wlDSs1t9BlcAE/UQ1fu";
const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const INDEX: &str = "application/vnd.oci.image.index.v1+json";

pub struct Registry {
    /// With its port.
    pub host: String,
    server: Child,
    runtime: Runtime,
    client: Client,
    _home: TempDir,
}

impl Registry {
    pub fn open() -> Self {
        Self::start(false)
    }

    pub fn with_password() -> Self {
        Self::start(true)
    }

    fn start(has_password: bool) -> Self {
        let home = TempDir::new().unwrap();
        let [settings, users, log] = ["config.yml", "users", "log"].map(|it| home.path().join(it));
        let mut config =
            json!({"version": "0.1", "storage": {"inmemory": {}}, "http": {"addr": "127.0.0.1:0"}});
        if has_password {
            fs::write(&users, format!("{USER}:{HASH}\n")).unwrap();
            config["auth"] = json!({"htpasswd": {"realm": "tests", "path": users}});
        }
        fs::write(&settings, config.to_string()).unwrap();
        let output = File::create(&log).unwrap();
        let server = Command::new("docker-registry")
            .arg("serve")
            .arg(settings)
            .stdout(output.try_clone().unwrap())
            .stderr(output)
            .spawn()
            .expect("these tests need docker-registry, which Debian has in a package of that name");
        #[expect(deprecated, reason = "it is the provider that the command uses")]
        let _installed = rustls::crypto::ring::default_provider().install_default();
        let client =
            Client::new(ClientConfig { protocol: ClientProtocol::Http, ..Default::default() });
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        let mut registry = Self { host: String::new(), server, runtime, client, _home: home };
        registry.host = registry.runtime.block_on(address_in(&log));
        let login = RegistryAuth::Basic(USER.into(), PASSWORD.into());
        registry.runtime.block_on(registry.client.store_auth_if_needed(&registry.host, &login));
        registry
    }

    /// The full name of `shop:1`.
    pub fn image(&self, name: &str) -> String {
        format!("{}/{name}", self.host)
    }

    /// Pushes an image for Linux on x86-64 whose Dockerfile sets `config`, and gives its digest.
    pub fn push(&self, name: &str, config: &Value) -> String {
        self.push_build(name, "amd64", config)["digest"].as_str().unwrap().to_owned()
    }

    /// Pushes an index with a build for each processor, and gives its digest.
    pub fn push_index(&self, name: &str, builds: &[(&str, Value)]) -> String {
        let builds = builds.iter().map(|(processor, config)| {
            let mut entry = self.push_build(name, processor, config);
            entry["platform"] = json!({"os": "linux", "architecture": processor});
            entry
        });
        let index = json!({"manifests": builds.collect::<Value>()});
        self.push_manifest(name, INDEX, index)["digest"].as_str().unwrap().to_owned()
    }

    fn push_build(&self, name: &str, processor: &str, config: &Value) -> Value {
        let rootfs = json!({"type": "layers", "diff_ids": []});
        let blob =
            json!({"os": "linux", "architecture": processor, "config": config, "rootfs": rootfs});
        let blob = blob.to_string();
        let config = descriptor("application/vnd.oci.image.config.v1+json", &blob);
        let (digest, reference) = (config["digest"].as_str().unwrap(), self.reference(name));
        self.runtime.block_on(self.client.push_blob(&reference, blob, digest)).unwrap();
        self.push_manifest(name, MANIFEST, json!({"config": config, "layers": []}))
    }

    fn push_manifest(&self, name: &str, kind: &str, mut manifest: Value) -> Value {
        (manifest["schemaVersion"], manifest["mediaType"]) = (2.into(), kind.into());
        let (text, reference) = (manifest.to_string(), self.reference(name));
        let push = self.client.push_manifest_raw(&reference, text.clone(), kind.parse().unwrap());
        self.runtime.block_on(push).unwrap();
        descriptor(kind, &text)
    }

    fn reference(&self, name: &str) -> Reference {
        self.image(name).parse().unwrap()
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

fn descriptor(kind: &str, content: &str) -> Value {
    let digest = format!("sha256:{}", hex::encode(Sha256::digest(content)));
    json!({"mediaType": kind, "digest": digest, "size": content.len()})
}

async fn address_in(log: &Path) -> String {
    for _ in 0..1500 {
        let text = fs::read_to_string(log).unwrap();
        if let Some((address, _)) =
            text.split_once("listening on ").and_then(|(_, rest)| rest.split_once('"'))
        {
            return address.to_owned();
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    panic!("the registry did not start: {}", fs::read_to_string(log).unwrap());
}
