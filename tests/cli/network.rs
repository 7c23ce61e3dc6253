//! Reaching AWS from a company's network, and saying why when that fails.

use std::fs;
use std::process::Command;

use gatepost::config::variable;
use http::Response;
use tokio::net::TcpSocket;

use crate::harness::{DEPLOY, Folder, Run, Sandbox, Staged, Tls, Tunnels, canned, offline};
use crate::tools::project_file;

const PASSWORD: &str = "hunter2";
/// `me:hunter2`
const LOGIN: &str = "Basic bWU6aHVudGVyMg==";

/// A port that is bound, and not listened on, refuses connections and stays ours.
fn closed_port() -> (TcpSocket, String) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    (socket, address)
}

fn through<'a>(command: &'a mut Command, proxy: &str) -> &'a mut Command {
    command.env("HTTPS_PROXY", format!("http://me:{PASSWORD}@{proxy}")).env_remove("NO_PROXY")
}

#[test]
fn commands_reach_an_aws_that_only_the_proxy_can() {
    let sandbox = Staged::start();
    let (tls, (_port, walled)) = (Tls::before(sandbox.endpoint()), closed_port());
    let proxy = Tunnels::to(&tls, 200);
    let run = |line: &str| {
        let mut command = sandbox.command(line);
        command
            .env("AWS_ENDPOINT_URL", format!("https://{walled}"))
            .env("AWS_CA_BUNDLE", tls.bundle());
        through(&mut command, &proxy.address).run()
    };

    run(&format!("{DEPLOY} -- true")).exits(0).complains(&["Account 111122223333"]);
    run("doctor").exits(0);

    let (asked, tunnel) = (proxy.asked(), format!("CONNECT {walled} "));
    assert!(asked.iter().all(|it| it.starts_with(&tunnel) && it.contains(LOGIN)), "{asked:?}");
}

#[test]
fn a_role_is_assumed_through_the_proxy_and_with_the_profiles_bundle() {
    let aws = canned::serve(|head, _| {
        let signature = head.headers["authorization"].to_str().unwrap();
        Response::new(if signature.contains("Credential=SOURCE/") {
            "<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>ROLE</AccessKeyId>\
             <SecretAccessKey>x</SecretAccessKey><SessionToken>x</SessionToken>\
             <Expiration>2999-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult>\
             </AssumeRoleResponse>"
                .into()
        } else {
            assert!(signature.contains("Credential=ROLE/"), "{signature}");
            r#"{"Releases": []}"#.into()
        })
    });
    let (tls, (_port, walled)) = (Tls::before(&aws), closed_port());
    let config = format!(
        "[profile source]\naws_access_key_id = SOURCE\naws_secret_access_key = x\n\
         [profile work]\nregion = eu-west-1\nsource_profile = source\nca_bundle = {}\n\
         role_arn = arn:aws:iam::111122223333:role/work\n",
        tls.bundle().display()
    );
    let home = Folder::with(&[("config", &config)]);
    let run = |line: &str, profile: &str, proxy: &Tunnels| {
        let mut command = offline(line);
        command
            .env("AWS_CONFIG_FILE", home.path().join("config"))
            .env("AWS_DEFAULT_PROFILE", profile);
        through(command.env("AWS_ENDPOINT_URL", format!("https://{walled}")), &proxy.address).run()
    };

    run("history", "work", &Tunnels::to(&tls, 200)).exits(0);
    run("history --profile work", "source", &Tunnels::to(&tls, 200)).exits(0);
    let refused = run("history", "work", &Tunnels::to(&tls, 403));
    refused.exits(2).complains(&["credentials in the profile work", "the proxy refused"]);
}

#[test]
fn a_proxy_may_be_named_in_lower_case_and_with_no_scheme() {
    let sandbox = Sandbox::start();
    let tls = Tls::before(sandbox.endpoint());
    let proxy = Tunnels::to(&tls, 200);
    let line = format!("hosts --cluster prod --endpoint-url {}", tls.endpoint);
    let mut command = sandbox.command(&line);
    command.env("HTTPS_PROXY", "").env("NO_PROXY", "").env("https_proxy", &proxy.address);

    command.env("AWS_CA_BUNDLE", tls.bundle()).run().exits(0);

    assert_eq!(proxy.asked().len(), 1);
}

#[test]
fn neither_a_host_in_no_proxy_nor_plain_http_goes_to_the_proxy() {
    let sandbox = Sandbox::start();
    let tls = Tls::before(sandbox.endpoint());
    let proxy = Tunnels::to(&tls, 403);

    let mut excepted = sandbox.command(&format!("history --endpoint-url {}", tls.endpoint));
    through(&mut excepted, &proxy.address).env("NO_PROXY", "example.com, 127.0.0.0/8");
    excepted.env("AWS_CA_BUNDLE", tls.bundle()).run().exits(0);
    let mut plain = sandbox.command("history");
    plain.env("HTTP_PROXY", &proxy.address).env("ALL_PROXY", &proxy.address);
    through(&mut plain, &proxy.address).run().exits(0);

    assert_eq!(proxy.asked(), [""; 0]);
}

#[test]
fn a_proxy_that_cannot_be_understood_is_neither_gone_round_nor_repeated() {
    let sandbox = Sandbox::start();
    for url in [
        "socks5://me:hunter2@127.0.0.1:9",
        "http://127.0.0.1:9/hunter2@127.0.0.1:9",
        "http://me:hunter2 @127.0.0.1:9",
    ] {
        let ran = sandbox.command("history").env("HTTPS_PROXY", url).run();
        ran.exits(2).complains(&["HTTPS_PROXY is not a URL"]);
        assert!(!ran.err.contains(PASSWORD), "{ran:?}");
    }
}

#[test]
fn the_variables_bundle_replaces_the_profiles_and_the_systems() {
    let sandbox = Sandbox::start();
    let [tls, other] = [(); 2].map(|()| Tls::before(sandbox.endpoint()));
    let home =
        Folder::with(&[("config", &format!("[default]\nca_bundle = {}", tls.bundle().display()))]);
    let history = || sandbox.command(&format!("history --endpoint-url {}", tls.endpoint));
    let profile = ("AWS_CONFIG_FILE", home.path().join("config"));
    let system = ("SSL_CERT_FILE", tls.bundle());

    history().envs([profile.clone()]).run().exits(0);
    history().envs([system.clone()]).run().exits(0);
    let ran = history().envs([profile, system, ("AWS_CA_BUNDLE", other.bundle())]).run();
    ran.exits(3).complains(&["UnknownIssuer"]);
}

#[test]
fn a_bundle_needs_one_good_certificate_and_may_hold_anything_else() {
    const BAD: &str = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n\
                       -----BEGIN CERTIFICATE-----\n?\n-----END CERTIFICATE-----\n";
    let sandbox = Sandbox::start();
    let tls = Tls::before(sandbox.endpoint());
    let mixed = format!("# Ours\n{BAD}{}{BAD}", tls.authority).replace('\n', "\r\n");
    let folder = Folder::with(&[("bad.pem", BAD), ("mixed.pem", &mixed)]);
    let run = |name| {
        let mut command = sandbox.command(&format!("history --endpoint-url {}", tls.endpoint));
        command.env("AWS_CA_BUNDLE", folder.path().join(name)).run()
    };

    run("mixed.pem").exits(0);
    run("bad.pem").exits(2).complains(&["AWS_CA_BUNDLE", "bad.pem", "no certificate"]);
    run("absent.pem").exits(2).complains(&["AWS_CA_BUNDLE", "absent.pem", "cannot be read"]);
}

#[test]
fn a_connection_that_fails_says_why_in_every_command_and_never_the_proxys_password() {
    let sandbox = Sandbox::start();
    let (tls, (_port, closed)) = (Tls::before(sandbox.endpoint()), closed_port());
    let [open, forbidding, asking] = [200, 403, 407].map(|it| Tunnels::to(&tls, it).address);
    // A label this long is no name, so no resolver is asked.
    let nameless = format!("http://{}.invalid", "a".repeat(64));
    let refusing = format!("https://{closed}");
    let cases = [
        (&refusing, None, [&*closed, "Connection refused"]),
        (&nameless, None, [".invalid: ", "the name was not found"]),
        (&tls.endpoint, None, ["UnknownIssuer", "AWS_CA_BUNDLE"]),
        (&refusing, Some(&open), ["through HTTPS_PROXY", "UnknownIssuer"]),
        (&refusing, Some(&forbidding), ["through HTTPS_PROXY", "the proxy refused"]),
        (&refusing, Some(&asking), ["through HTTPS_PROXY", "user and password"]),
        (&refusing, Some(&closed), ["the proxy could not be reached", "Connection refused"]),
    ];
    let template = fs::read_to_string(project_file("template.yaml")).unwrap();
    let built = Folder::with(&[("template.yaml", &template), ("functions-x86_64.zip", "")]);
    let install = format!("install --cluster prod --yes --from '{}'", built.path().display());
    let lines = ["history", "doctor", &install, "uninstall --yes", "selftest --cluster prod --yes"];

    let mut started = Vec::new();
    for (endpoint, proxy, why) in &cases {
        for line in lines {
            let mut command = sandbox.command(line);
            if let Some(proxy) = proxy {
                through(&mut command, proxy);
            }
            started.push((command.env("AWS_ENDPOINT_URL", endpoint).start(), why));
        }
    }

    for (mut command, why) in started {
        let ran = command.finish();
        ran.exits(3).complains(why);
        let said = format!("{ran:?}");
        assert!(!said.contains(PASSWORD) && !said.contains("dispatch failure"), "{said}");
    }
}

/// The root is laid out as Alpine's is, but holds no libc, loader or `nsswitch.conf`.
#[test]
#[ignore = "needs a distribution: run `bash .ci/try-dist`"]
fn the_distributed_command_finds_a_name_and_the_systems_certificates_with_no_libc() {
    let sandbox = Sandbox::start();
    let tls = Tls::before(sandbox.endpoint());
    let root = Folder::with(&[
        ("etc/hosts", "127.0.0.1 aws.invalid\n"),
        ("etc/ssl/certs/ca-certificates.crt", &tls.authority),
    ]);
    let command =
        variable("GATEPOST_FROM_TARBALL").expect("run this test with `bash .ci/try-dist`");
    fs::copy(command, root.path().join("gatepost")).unwrap();
    let run = |line: &str| {
        let mut unshare = sandbox.program("unshare");
        unshare.args(["--map-root-user", "--root"]).arg(root.path()).arg("/gatepost");
        unshare.env("AWS_ENDPOINT_URL", tls.endpoint.replace("127.0.0.1", "aws.invalid"));
        unshare.env("NO_PROXY", "aws.invalid").args(line.split(' ')).run()
    };

    run("demo").exits(0).says(&["migrate"]);
    run(&format!("{DEPLOY} -- true")).exits(0).says(&["web is on web:2"]);
}
