//! The viewer and the HTML report. What a person does with them is in `python/browse.py`.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::json;

use crate::compare::{exam_items, field};
use crate::support::*;

pub const MARKUP: &str = "</pre><img src=x onerror=\"document.title='ran'\"><script>document.title='ran'</script><!--items-->";

fn view(dir: &TestDir, flags: &str) -> (Running, String) {
    dir.serve(&format!("view {flags}"))
}

/// The whole response.
pub fn get(address: &str, host: &str, path: &str) -> String {
    let (mut stream, mut response) = (TcpStream::connect(address).unwrap(), String::new());
    write!(stream, "GET {path} HTTP/1.1\r\nhost: {host}\r\nconnection: close\r\n\r\n").unwrap();
    stream.read_to_string(&mut response).unwrap();
    response
}

#[test]
fn it_answers_on_loopback_to_its_own_names_only_and_under_a_strict_policy() {
    let dir = TestDir::new();
    let (_viewer, address) = view(&dir, "--allow-host box.lan");
    assert!(address.starts_with("127.0.0.1:"));
    for (host, status) in [
        (&*address, 200),
        ("LOCALHOST", 200),
        ("[::1]:9", 200),
        ("box.lan:9", 200),
        ("localhost.example", 403),
        ("", 403),
    ] {
        let response = get(&address, host, "/");
        assert!(response.starts_with(&format!("HTTP/1.1 {status}")), "{host}: {response}");
        assert!(
            response.contains("content-security-policy: default-src 'none'")
                && !response.contains("unsafe-")
        );
        assert_eq!(response.contains("No runs yet"), status == 200);
    }
    assert!(
        get(&address, &address, "/compare").contains("needs two runs")
            && !dir.path(".viva").exists()
    );
    dir.viva(&format!("view --port {}", address.rsplit(':').next().unwrap()))
        .exits(2)
        .says(&["another --port"]);
}

#[test]
fn an_address_that_means_nothing_gets_a_page_that_says_so() {
    let (dir, _server) = field(5);
    exam_items(&dir, "run", "-m openai:base");
    let (_viewer, address) = view(&dir, "");
    for path in [
        "/nowhere",
        "/runs/absent",
        "/runs/run?group=x",
        "/runs/run/items?model=x",
        "/runs/run/items?sort=best",
        "/runs/run/items/0-99",
        "/runs/run/items/x",
        "/runs/run/items/0-0?beside=run/9",
    ] {
        let response = get(&address, &address, path);
        assert!(
            response.starts_with("HTTP/1.1 404") && response.contains("See all runs"),
            "{path}: {response}"
        );
    }
    for path in [
        "/?page=99999999999999999999&tag=%3Cb%3E",
        "/runs/run/items?page=7&q=%00%ff",
        "/compare?baseline=run&candidate=%3Cb%3E",
        "/runs/latest?metric=x",
    ] {
        let response = get(&address, &address, path);
        assert!(
            response.starts_with("HTTP/1.1 200") && !response.contains("<b><"),
            "{path}: {response}"
        );
    }
}

#[test]
fn a_person_can_use_every_page_in_chromium() {
    let (dir, _server) = field(0);
    dir.write_lines("bank.jsonl", (0..70).map(|n| {
        let options = ["a", "b", "c", "d"].map(|letter| format!("{letter}{n}"));
        let label = ["Optics", "Algebra", "Torts", "Poetry", MARKUP][if n == 5 { 4 } else { n % 4 }];
        json!({"id": format!("q{n}"), "question": format!("Q{n}? {}", if n == 5 { MARKUP } else { "水 is water" }), "answer": options[n % 4], "options": options, "labels": [label]})
    }));
    dir.write("tree.json", json!({"Science": {"Physics": ["Optics"], "Maths": ["Algebra"]}, "Law": ["Torts"], "Arts": ["Poetry"]}).to_string());
    dir.write("viva.toml", "[models.\"openai:base\"]\nprice = { call = 0.01 }");
    let shared = "--taxonomy tree.json --tag nightly";
    exam_items(&dir, "first", &format!("-m openai:base {shared}"));
    exam_items(&dir, "second", &format!("-m openai:weak -m openai:patchy -m @qwen3 {shared}"));
    dir.viva("export second --out report.html").exits(0);
    let (_viewer, address) = view(&dir, "");
    dir.browse("browse.py", &[&format!("http://{address}"), env!("CARGO_BIN_EXE_viva"), MARKUP]);
}
