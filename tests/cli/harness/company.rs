//! A company's network, on loopback: a certificate authority of its own, and a proxy.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Builder;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;

use super::Folder;

/// A TLS server whose certificate no system trusts.
pub struct Tls {
    pub endpoint: String,
    /// The certificate of its authority, in PEM.
    pub authority: String,
    folder: Folder,
}

impl Tls {
    /// It passes what it is sent to the plain HTTP server at `upstream`.
    pub fn before(upstream: &str) -> Self {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, fastrand::u64(..).to_string());
        let authority =
            CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let names = ["127.0.0.1", "aws.invalid", "registry.invalid"].map(String::from);
        let certificate =
            CertificateParams::new(names).unwrap().signed_by(&key, &authority).unwrap();
        let key = PrivatePkcs8KeyDer::from(key.serialize_der());
        #[expect(deprecated, reason = "ring is the only provider that is built in")]
        let config = ServerConfig::builder().with_no_client_auth();
        let config = config.with_single_cert(vec![certificate.into()], key.into()).unwrap();

        let (acceptor, upstream) = (TlsAcceptor::from(Arc::new(config)), address_of(upstream));
        let address = serve(move |client| {
            let (accept, upstream) = (acceptor.accept(client), upstream.clone());
            async move {
                copy_bidirectional(&mut accept.await?, &mut TcpStream::connect(upstream).await?)
                    .await
            }
        });
        let authority = authority.pem();
        let folder = Folder::with(&[("bundle.pem", &authority)]);
        Self { endpoint: format!("https://{address}"), authority, folder }
    }

    pub fn bundle(&self) -> PathBuf {
        self.folder.path().join("bundle.pem")
    }
}

/// A proxy whose every tunnel leads to one server, whichever was asked for.
pub struct Tunnels {
    pub address: String,
    heads: Arc<Mutex<Vec<String>>>,
}

impl Tunnels {
    /// It answers each request with `status`.
    pub fn to(server: &Tls, status: u16) -> Self {
        let (heads, server) = (Arc::<Mutex<Vec<String>>>::default(), address_of(&server.endpoint));
        let noted = heads.clone();
        let address = serve(move |client| {
            let (noted, server) = (noted.clone(), server.clone());
            async move {
                let (mut client, mut head) = (BufReader::new(client), String::new());
                while client.read_line(&mut head).await? > "\r\n".len() {}
                noted.lock().unwrap().push(head);
                client.write_all(format!("HTTP/1.1 {status} So\r\n\r\n").as_bytes()).await?;
                copy_bidirectional(&mut client, &mut TcpStream::connect(server).await?).await
            }
        });
        Self { address, heads }
    }

    /// The head of each request so far.
    pub fn asked(&self) -> Vec<String> {
        self.heads.lock().unwrap().clone()
    }
}

fn address_of(endpoint: &str) -> String {
    endpoint.split_once("://").unwrap().1.to_owned()
}

/// Serves until the tests end, at the address that it returns.
fn serve<F>(attend: impl Fn(TcpStream) -> F + Send + 'static) -> String
where
    F: Future<Output: Send> + Send + 'static,
{
    let runtime = Builder::new_current_thread().enable_all().build().unwrap();
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        runtime.block_on(async {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(attend(client));
            }
        });
    });
    address
}
