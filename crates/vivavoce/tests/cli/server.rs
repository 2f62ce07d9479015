//! An HTTP server on loopback that answers as a test tells it to.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
    headers: Vec<(String, String)>,
}

impl Request {
    pub fn header(&self, wanted: &str) -> Option<&str> {
        self.headers
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(wanted))
            .map(|(_, value)| value.as_str())
    }
}

#[derive(Default)]
pub struct Reply {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: Vec<u8>,
    /// The connection closes after so many bytes of the body.
    pub cut_at: Option<usize>,
}

impl Reply {
    pub fn status(status: u16) -> Self {
        Self { status, ..Self::default() }
    }

    /// The file, or the part of it that the request asks for.
    pub fn file(request: &Request, bytes: &[u8]) -> Self {
        let start = request
            .header("range")
            .map(|range| range["bytes=".len()..range.len() - 1].parse().unwrap());
        Self {
            body: bytes[start.unwrap_or(0)..].to_vec(),
            ..Self::status(if start.is_some() { 206 } else { 200 })
        }
    }
}

pub struct Server {
    pub url: String,
    seen: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    pub fn start(mut answer: impl FnMut(&Request) -> Reply + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            seen: Arc::default(),
        };
        let seen = server.seen.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines: Vec<String> = BufReader::new(&stream)
                    .lines()
                    .map_while(Result::ok)
                    .take_while(|line| !line.is_empty())
                    .collect();
                let Some(words) = lines.first().map(|line| line.split(' ').collect::<Vec<_>>())
                else {
                    continue;
                };
                let headers = lines[1..]
                    .iter()
                    .filter_map(|line| line.split_once(": "))
                    .map(|(name, value)| (name.to_owned(), value.to_owned()));
                let request = Request {
                    method: words[0].to_owned(),
                    path: words[1].to_owned(),
                    headers: headers.collect(),
                };
                let reply = answer(&request);
                let sent = if request.method == "HEAD" {
                    0
                } else {
                    reply.cut_at.unwrap_or(reply.body.len())
                };
                seen.lock().unwrap().push(request);
                let headers: String = reply
                    .headers
                    .iter()
                    .map(|(name, value)| format!("{name}: {value}\r\n"))
                    .collect();
                let head = format!(
                    "HTTP/1.1 {} X\r\nconnection: close\r\ncontent-length: {}\r\n{headers}\r\n",
                    reply.status,
                    reply.body.len()
                );
                let _ = stream.write_all(&[head.as_bytes(), &reply.body[..sent]].concat());
            }
        });
        server
    }

    /// The requests since this was last asked.
    pub fn requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.seen.lock().unwrap())
    }
}
