//! A real S3 server, on loopback only.

use std::fs::File;
use std::net::TcpListener;
use std::path::Path;
use std::process::Child;

use reqwest::Method;
use serde_json::json;

use crate::project::{Project, wait_until};

/// Access keys with their secrets.
pub const WRITER: (&str, &str) = ("AKIAWRITER7", "writers-secret");
pub const READER: (&str, &str) = ("AKIAREADER7", "readers-secret");

pub struct SeaweedFs {
    process: Child,
    folder: Project,
    /// SeaweedFS makes these sockets whatever it is told, and leaves them behind.
    sockets: Vec<String>,
    filer: String,
    pub endpoint: String,
}

impl SeaweedFs {
    /// Starts a server with the bucket `team`. Anyone may read the bucket `open`, which shows when S3 is up.
    pub fn start() -> Self {
        let weed = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("seaweedfs/bin/weed");
        assert!(weed.exists(), "there is no {}; `ci/setup --tests` installs it", weed.display());
        let user = |(key, secret): (&str, &str), actions: &[&str]| json!({ "name": key, "credentials": [{ "accessKey": key, "secretKey": secret }], "actions": actions });
        let anyone = json!({ "name": "anonymous", "actions": ["Read:open"] });
        let users =
            json!({ "identities": [user(WRITER, &["Read", "Write"]), user(READER, &["Read"]), anyone] });
        let folder = Project::new(&[("users.json", &users.to_string())]);
        // These ports lie below the range that the system hands out, so that no other test takes one meanwhile.
        let is_free = |port: &u16| TcpListener::bind(("127.0.0.1", *port)).is_ok();
        let ports: Vec<u16> = (fastrand::u16(20_000..30_000)..32_000).filter(is_free).take(8).collect();
        let mut command = folder.program(weed);
        command.args(
            "-logtostderr server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false \
             -master.peers=none -master.volumeSizeLimitMB=16 -volume.max=100 -volume.minFreeSpace=0 \
             -filer -filer.localSocket=filer.sock -s3 -s3.localSocket=s3.sock -s3.config=users.json -s3.port.iceberg=0"
                .split(' '),
        );
        let mut sockets = Vec::new();
        for (part, ports) in ["master", "volume", "filer", "s3"].iter().zip(ports.chunks(2)) {
            command.args([format!("-{part}.port={}", ports[0]), format!("-{part}.port.grpc={}", ports[1])]);
            sockets.push(format!("/tmp/seaweedfs-{part}-grpc-{}.sock", ports[1]));
        }
        let log = File::create(folder.path("log")).unwrap();
        let process = command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
        let [filer, endpoint] = [ports[4], ports[6]].map(|port| format!("http://127.0.0.1:{port}"));
        let mut server = Self { process, folder, sockets, filer, endpoint };
        wait_until("SeaweedFS serves", || {
            let log = server.folder.read("log");
            assert!(server.process.try_wait().unwrap().is_none(), "{}", String::from_utf8_lossy(&log));
            ["team/ready", "open/ready"].iter().all(|path| server.put(path, b"yes"))
                && succeeds(Method::GET, &format!("{}/open/ready", server.endpoint), b"")
        });
        server
    }

    /// Writes `BUCKET/KEY` through the filer, which needs no keys.
    pub fn put(&self, path: &str, bytes: &[u8]) -> bool {
        succeeds(Method::PUT, &format!("{}/buckets/{path}", self.filer), bytes)
    }
}

fn succeeds(method: Method, url: &str, body: &[u8]) -> bool {
    // reqwest panics without a provider, even for plain HTTP.
    #[allow(deprecated)]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async {
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let response = client.request(method, url).body(body.to_vec()).send().await;
        response.is_ok_and(|response| response.status().is_success())
    })
}

impl Drop for SeaweedFs {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
        for socket in &self.sockets {
            let _ = std::fs::remove_file(socket);
        }
    }
}
