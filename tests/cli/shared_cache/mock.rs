//! A server on loopback that misbehaves as it is told.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

pub struct Mock {
    pub endpoint: String,
    heads: Arc<Mutex<Vec<String>>>,
}

pub fn reply(status: &str, body: &str) -> String {
    format!(
        "HTTP/1.1 {status}\r\nETag: \"1\"\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}",
        body.len()
    )
}

impl Mock {
    /// `answer` gets a request's head. The connection then stays open for as long as the client wants.
    pub fn start(answer: fn(&str) -> String) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock =
            Self { endpoint: format!("http://{}", listener.local_addr().unwrap()), heads: Arc::default() };
        let heads = mock.heads.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let heads = heads.clone();
                std::thread::spawn(move || {
                    let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                    let head = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
                    heads.lock().unwrap().push(head.clone());
                    let _ = stream.write_all(answer(&head).as_bytes());
                    let _ = stream.read_to_end(&mut Vec::new());
                });
            }
        });
        mock
    }

    /// The heads of the requests since the last call.
    pub fn requests(&self) -> Vec<String> {
        std::mem::take(&mut self.heads.lock().unwrap())
    }
}
