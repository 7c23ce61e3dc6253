//! Indexes, manifests and configs, as a registry holds them.

use serde_json::{Value, json};

use super::{Image, digest_of};

/// The media types of one tool's images.
pub struct Format {
    pub index: &'static str,
    pub manifest: &'static str,
    config: &'static str,
    layer: &'static str,
}

const OCI: Format = Format {
    index: "application/vnd.oci.image.index.v1+json",
    manifest: "application/vnd.oci.image.manifest.v1+json",
    config: "application/vnd.oci.image.config.v1+json",
    layer: "application/vnd.oci.image.layer.v1.tar+gzip",
};
pub const DOCKER: Format = Format {
    index: "application/vnd.docker.distribution.manifest.list.v2+json",
    manifest: "application/vnd.docker.distribution.manifest.v2+json",
    config: "application/vnd.docker.container.image.v1+json",
    layer: "application/vnd.docker.image.rootfs.diff.tar.gzip",
};

impl Format {
    /// About half of all images are in each.
    pub fn of(digest: &str) -> &'static Self {
        if digest.ends_with(|digit| digit < '8') { &OCI } else { &DOCKER }
    }

    /// `builds` are platforms and digests. As from `docker buildx`, each has an attestation.
    pub fn index(&self, builds: &[(String, String)]) -> Value {
        let entry = |platform: &str, digest: &str| {
            let (os, architecture) = platform.split_once('/').unwrap_or_default();
            let platform = json!({"os": os, "architecture": architecture});
            json!({"mediaType": self.manifest, "digest": digest, "size": 500, "platform": platform})
        };
        let attestations = builds.iter().map(|(_, digest)| {
            let mut entry = entry("unknown/unknown", &digest_of(&format!("attests {digest}")));
            entry["annotations"] = json!({
                "vnd.docker.reference.digest": digest,
                "vnd.docker.reference.type": "attestation-manifest",
            });
            entry
        });
        let entries = builds.iter().map(|(platform, digest)| entry(platform, digest));
        let entries: Value = entries.chain(attestations).collect();
        json!({"schemaVersion": 2, "mediaType": self.index, "manifests": entries})
    }

    pub fn manifest(&self, config: &str) -> Value {
        let layer = digest_of(&format!("layer {config}"));
        json!({
            "schemaVersion": 2,
            "mediaType": self.manifest,
            "config": {"mediaType": self.config, "digest": digest_of(config), "size": config.len()},
            "layers": [{"mediaType": self.layer, "digest": layer, "size": 1024}],
        })
    }
}

/// The config of the build with this platform and digest. Docker writes `null` for what is unset.
pub fn config(image: &Image, platform: &str, build: &str) -> String {
    let (os, architecture) = platform.split_once('/').unwrap_or_default();
    let config = json!({
        "os": os,
        "architecture": architecture,
        "config": {
            "Env": ["PATH=/usr/local/bin:/usr/bin:/bin"],
            "Entrypoint": Some(&image.entry_point).filter(|it| !it.is_empty()),
            "Cmd": Some(&image.command).filter(|it| !it.is_empty()),
            "Labels": Some(&image.labels).filter(|it| !it.is_empty()),
            "StopSignal": image.stop_signal,
        },
        "rootfs": {"type": "layers", "diff_ids": [digest_of(&format!("files {build}"))]},
    });
    config.to_string()
}
