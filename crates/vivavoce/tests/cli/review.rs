//! `viva bank review` loses no decision, and changes nothing that nobody edited.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::Value;

use crate::support::*;

/// The whole response; empty if the server has gone.
fn exchange(address: &str, start: &str, body: &str) -> String {
    let mut response = String::new();
    let head = format!(
        "host: {address}\r\nconnection: close\r\ncontent-type: application/x-www-form-urlencoded\r\ncontent-length: {}",
        body.len()
    );
    let _ = TcpStream::connect(address).and_then(|mut stream| {
        write!(stream, "{start} HTTP/1.1\r\n{head}\r\n\r\n{body}")?;
        stream.read_to_string(&mut response)
    });
    response
}

pub fn post(address: &str, path: &str, body: &str) -> String {
    exchange(address, &format!("POST {path}"), body)
}

/// Whether the server says that the decision is saved.
fn decide(link: &str, number: usize, person: &str, fields: &str) -> bool {
    let address = link.trim_end_matches("/review");
    let page = exchange(address, &format!("GET /review?n={number}&person={person}"), "");
    let hidden = |name: &str| {
        page.split(&format!("name=\"{name}\" value=\""))
            .nth(1)
            .and_then(|rest| rest.split('"').next())
    };
    let Some((pass, digest)) = hidden("pass").zip(hidden("digest")) else { return false };
    post(
        address,
        "/review",
        &format!("pass={pass}&digest={digest}&n={number}&person={person}&{fields}"),
    )
    .starts_with("HTTP/1.1 303")
}

#[test]
fn with_two_reviewers_and_a_kill_every_acknowledged_decision_is_in_the_file_once() {
    let dir = TestDir::new();
    dir.write_bank(80);
    let ((mut doomed, first), (_other, second)) =
        (dir.serve("bank review bank.jsonl"), dir.serve("bank review bank.jsonl"));
    let done = AtomicUsize::new(0);
    let review = |link: &str, person: &str, start: usize| {
        let saved = (start..=80).step_by(2).filter(|&number| {
            done.fetch_add(1, Ordering::Relaxed);
            decide(link, number, person, "decision=reject")
        });
        Vec::from_iter(saved)
    };
    let saved = std::thread::scope(|scope| {
        let reviewers =
            [scope.spawn(|| review(&first, "a", 1)), scope.spawn(|| review(&second, "b", 2))];
        while done.load(Ordering::Relaxed) < 50 {
            std::thread::yield_now();
        }
        doomed.0.kill().unwrap();
        reviewers.map(|reviewer| reviewer.join().unwrap())
    });
    let rows = Vec::from_iter(
        dir.read("bank.jsonl").lines().map(|line| serde_json::from_str::<Value>(line).unwrap()),
    );
    assert!(rows.len() == 80 && saved[0].len() >= 9 && saved[1].len() == 40, "{saved:?}");
    for (numbers, person) in saved.iter().zip(["person:a", "person:b"]) {
        assert!(numbers.iter().all(|number| rows[number - 1]["origin"]["checked_by"] == person));
    }
}

#[test]
fn rows_need_no_id_or_labels_and_accepting_one_leaves_its_fields_as_written() {
    let dir = TestDir::new();
    let rows = [
        r#"{"id":12345678901234567890123,"question":" Two\r\nlines? ","options":["x ",1.50],"answer":"A""#,
        r#"{"question":"Two\nlines?","options":["x","1.5"],"answer":"x","labels":[]"#,
    ];
    dir.write(
        "bank.jsonl",
        format!("{}}}\r\n\r\nnot a question\r\n{},\"origin\":\"wiki\"}}", rows[0], rows[1]),
    );
    let (_server, link) = dir.serve("bank review bank.jsonl");
    assert!(
        exchange(link.trim_end_matches("/review"), "GET /review", "")
            .contains("stay as they are: 3.")
    );
    let form =
        "decision=accept&question=Two%0D%0Alines%3F&option1=x&option2=1.5&answer=option1&labels=";
    assert!(decide(&link, 1, "a", form) && decide(&link, 2, "a", form));
    let origin = r#""origin":{"checked_by":"person:a"}"#;
    assert_eq!(
        dir.read("bank.jsonl"),
        format!(
            "{},{origin}}}\r\n\r\nnot a question\r\n{},{origin},\"origin_before_review\":\"wiki\"}}",
            rows[0], rows[1]
        )
    );
}
