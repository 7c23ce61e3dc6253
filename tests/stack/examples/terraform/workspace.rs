//! A folder in which OpenTofu runs.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::examples::{large_tools, run};
use crate::harness::{ACCOUNT, Ministack, project_file};

/// The commit of 0.2.
const RELEASED: &str = "2ad87bb";

pub struct Workspace {
    ministack: Ministack,
    folder: TempDir,
}

impl Workspace {
    /// The provider is named by path, so nothing is downloaded.
    pub fn new(ministack: &Ministack, variables: &Value) -> Self {
        let workspace = Self { ministack: ministack.clone(), folder: TempDir::new().unwrap() };
        let provider = json!(large_tools().join("provider"));
        let overrides = format!("dev_overrides {{\n\"hashicorp/aws\" = {provider}\n}}");
        workspace.write("tofurc", &format!("provider_installation {{\n{overrides}\n}}\n"));
        workspace.write("provider.tf", "provider \"aws\" { s3_use_path_style = true }\n");
        workspace.write("terraform.tfvars.json", &variables.to_string());
        workspace
    }

    pub fn write(&self, name: &str, content: &str) {
        fs::write(self.folder.path().join(name), content).unwrap();
    }

    /// Makes one of this checkout's modules the root module.
    pub fn use_module(&self, name: &str) {
        for file in fs::read_dir(project_file(&format!("terraform/{name}"))).unwrap() {
            let file = file.unwrap();
            fs::copy(file.path(), self.folder.path().join(file.file_name())).unwrap();
        }
    }

    /// Makes the example in `folder` the root module, with this checkout's modules.
    pub async fn use_example(&self, folder: &str) {
        self.use_example_with(folder, env!("CARGO_MANIFEST_DIR").as_ref()).await;
    }

    /// The same, with the modules of 0.2.
    pub async fn use_example_with_released_modules(&self, folder: &str) {
        let (released, archive) = (self.folder.path(), self.folder.path().join("released.tar"));
        let mut git = Command::new("git");
        git.current_dir(env!("CARGO_MANIFEST_DIR"));
        git.args(["archive", RELEASED, "terraform", "--output"]).arg(&archive);
        run(git).await.unwrap();
        let mut tar = Command::new("tar");
        tar.current_dir(released).arg("-xf").arg(archive);
        run(tar).await.unwrap();
        self.use_example_with(folder, released).await;
    }

    async fn use_example_with(&self, folder: &str, checkout: &Path) {
        let example = fs::read_to_string(project_file(&format!("{folder}/main.tf"))).unwrap();
        let top = format!("\"{}", "../".repeat(folder.split('/').count()));
        self.write("main.tf", &example.replace(&top, &format!("\"{}/", checkout.display())));
        self.tofu("get").await.unwrap();
    }

    /// What it printed. An error's lines are joined, since OpenTofu wraps them.
    pub async fn tofu(&self, arguments: &str) -> Result<String, String> {
        let unwrap = |printed: String| printed.split_whitespace().collect::<Vec<_>>().join(" ");
        run(self.command(arguments)).await.map_err(unwrap)
    }

    pub async fn apply(&self, arguments: &str) -> Result<String, String> {
        self.tofu(&format!("apply -auto-approve {arguments}")).await
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut tofu = self.ministack.command(large_tools().join("bin/tofu"));
        tofu.args(arguments.split_whitespace())
            .current_dir(&self.folder)
            .env("TF_CLI_ARGS", "-no-color")
            .env("TF_CLI_CONFIG_FILE", "tofurc")
            // The provider's socket goes here, and a socket's path must be short.
            .env("TMPDIR", self.folder.path())
            .env("HTTP_PROXY", proxy_to(&self.ministack))
            .env("CHECKPOINT_DISABLE", "1");
        tofu
    }
}

/// For a bucket's tags, the provider puts the account's id in front of the endpoint's host, which
/// makes a name that does not exist. This proxy takes such a request to ministack all the same.
fn proxy_to(ministack: &Ministack) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let address = ministack.endpoint().trim_start_matches("http://").to_owned();
    std::thread::spawn(move || {
        for client in listener.incoming().map(Result::unwrap) {
            // The provider only reads tags, so a request ends with its head.
            let lines = BufReader::new(&client).lines().map(Result::unwrap);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let head = head.join("\r\n").replacen(&format!("http://{ACCOUNT}.{address}"), "", 1);
            let mut server = TcpStream::connect(&address).unwrap();
            write!(server, "{head}\r\nConnection: close\r\n\r\n").unwrap();
            std::io::copy(&mut server, &mut &client).unwrap();
        }
    });
    url
}
