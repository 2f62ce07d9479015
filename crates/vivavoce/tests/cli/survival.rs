//! Runs against servers that fail.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use serde_json::{Value, json};

use crate::runs::{signal, spawn, under_way};
use crate::server::{Reply, Request, free_port};
use crate::support::*;
use crate::vendors::*;

const EXAM: &str = "exam run bank.jsonl --model openai:m --options 4 --json";

/// Fails one request in five, in six ways in turn.
fn chaos() -> impl FnMut(&Request) -> Reply {
    let mut rng = viva_stats::SeededRng::new(0, "chaos", "");
    let mut faults = 0;
    move |request| {
        let good = sitter(request).after_ms(10);
        if rng.below(5) > 0 {
            return good;
        }
        faults += 1;
        match faults % 6 {
            0 => OPENAI.error(429, "slow down").with("retry-after", "0.05"),
            1 => OPENAI.error(500, "oops"),
            2 => OPENAI.reply(request, &saying("3, 2, 1")).after_ms(60_000),
            3 => Reply { cut_at: Some(good.body.len() / 2), ..good },
            4 => Reply::json(200, OPENAI.error_body(502, "upstream failed")),
            _ => OPENAI.reply(request, &saying("")),
        }
    }
}

/// The questions for which the store holds a reply.
fn answered(dir: &TestDir) -> HashSet<usize> {
    let database = rusqlite::Connection::open(dir.path(".viva/viva.db")).unwrap();
    let mut query = database.prepare("SELECT position FROM calls WHERE reply IS NOT NULL").unwrap();
    query
        .query_map([], |row| row.get::<_, u32>(0))
        .unwrap()
        .map(|position| position.unwrap() as usize)
        .collect()
}

fn findings(dir: &TestDir) -> (Value, String) {
    let mut report = without_timing(dir.report("show latest"));
    report["provenance"]["models"][0]["address"].take();
    report["provenance"]["models"][0]["config"].take();
    report["usage"][0]["failed_calls"].take();
    report["usage"][0]["failed_cost_usd"].take();
    (report, dir.viva("export latest").exits(0).stdout)
}

#[test]
fn a_run_that_is_killed_five_times_against_a_failing_server_equals_a_clean_one() {
    for streams in [false, true] {
        let ((clean, _calm), (dir, server)) = (OPENAI.dir(sitter), OPENAI.dir(chaos()));
        for dir in [&clean, &dir] {
            dir.write_bank(400);
            let settings =
                format!("stream = {streams}\ntimeout = 2\nprice = {{ input = 1, output = 2 }}");
            dir.write("viva.toml", format!("[models.\"openai:m\"]\n{settings}"));
        }
        clean.viva(&format!("{EXAM} --concurrency 32")).exits(0);

        let mut stored = HashSet::new();
        let assert_none_asked_again = |stored: &HashSet<usize>| {
            let again = Vec::from_iter(
                server.requests().iter().map(question).filter(|number| stored.contains(number)),
            );
            assert_eq!(again, [0; 0]);
        };
        for command in [EXAM].into_iter().chain(["resume latest"; 4]) {
            let mut child = under_way(&dir, command);
            child.kill().unwrap();
            child.wait().unwrap();
            assert_none_asked_again(&stored);
            stored = answered(&dir);
        }
        assert!((25..400).contains(&stored.len()));
        let report = dir.report("resume latest --concurrency 32");
        assert_none_asked_again(&stored);
        assert!(number(&report["usage"][0]["failed_calls"]) > 50.0);
        assert_eq!(findings(&dir), findings(&clean));
    }
}

#[test]
fn a_reply_is_kept_even_if_its_record_is_lost() {
    let (dir, server) = OPENAI.dir(sitter);
    dir.write_bank(20);
    dir.viva(EXAM).exits(0);
    let before = findings(&dir);
    let database = rusqlite::Connection::open(dir.path(".viva/viva.db")).unwrap();
    database.execute_batch("DELETE FROM records; UPDATE runs SET complete = 0").unwrap();
    dir.viva("resume latest").exits(0);
    assert_eq!((findings(&dir), server.requests().len()), (before, 20));
}

#[test]
fn an_interruption_waits_for_the_replies_that_were_asked_for() {
    let (dir, server) = OPENAI.dir(|request| sitter(request).after_ms(200));
    dir.write_bank(400);
    let child = under_way(&dir, EXAM);
    signal(&dir, &child, "-INT");
    let report =
        Ran::from(child.wait_with_output().unwrap()).exits(3).says(&["interrupted"]).json();
    assert_eq!(report["counts"]["scored"], server.requests().len());
}

#[test]
fn items_without_a_reply_are_unscored_until_a_resumed_run_gets_one() {
    let is_mended = Arc::new(AtomicBool::new(false));
    let switch = is_mended.clone();
    let (dir, server) = OPENAI.dir(move |request| match question(request) {
        7 | 8 if !is_mended.load(SeqCst) => OPENAI.error(500, "oops"),
        9 => OPENAI.error(400, "not this one"),
        _ => sitter(request),
    });
    dir.write_bank(30);
    let report = dir
        .viva(&format!("{EXAM} --retries 1"))
        .exits(3)
        .says(&["2 items got no reply", "tried 2 times"])
        .json();
    assert_eq!((text(&report["status"]), number(&report["counts"]["unscored"])), ("stopped", 3.0));
    assert_eq!(metric(&report, "mrr", "all", "all")["n"], 27);

    switch.store(true, SeqCst);
    server.requests();
    let report = dir.report("resume latest");
    assert_eq!((text(&report["status"]), number(&report["counts"]["unscored"])), ("complete", 1.0));
    assert_eq!(server.requests().len(), 3);
}

#[test]
fn a_dead_server_stops_the_run_and_it_resumes_at_a_new_address() {
    let (mut dir, server) = OPENAI.dir(sitter);
    dir.write_bank(200);
    dir.set("OPENAI_BASE_URL", format!("http://127.0.0.1:{}/v1", free_port()));
    let report = dir.viva(EXAM).exits(3).says(&["cannot be reached", "viva resume"]).json();
    assert_eq!(report["usage"][0]["failed_calls"], 3);
    dir.set("OPENAI_BASE_URL", "");
    dir.viva("resume latest").exits(2).says(&["the run began at http://127.0.0.1"]);
    dir.set("OPENAI_BASE_URL", format!("{}/v1", server.url));
    dir.viva("resume latest").exits(0).says(&["has moved"]);

    for (status, code, words) in
        [(503, 3, "no request is answered"), (400, 2, "every request is rejected")]
    {
        let (dir, server) = OPENAI.dir(move |_| OPENAI.error(status, "no"));
        dir.write_bank(200);
        dir.viva(&format!("{EXAM} --retries 1")).exits(code).says(&[words]);
        assert!(server.requests().len() < 30);
    }
}

#[test]
fn a_server_is_left_alone_for_as_long_as_it_asks() {
    let later = |seconds| jiff::Timestamp::now() + Duration::from_secs(seconds);
    let date = move |seconds| {
        jiff::fmt::rfc2822::DateTimePrinter::new()
            .timestamp_to_rfc9110_string(&later(seconds))
            .unwrap()
    };
    let mut count = 0;
    let (dir, server) = GEMINI.dir(move |request| {
        count += 1;
        match count {
            1 => GEMINI.error(503, "busy").with("retry-after", "1.5"),
            2 => GEMINI.error(503, "busy").with("retry-after", &date(3)),
            3 => Reply::json(503, json!({"error": {"details": [{"retryDelay": "1.5s"}]}})),
            4 => GEMINI.reply(request, &saying("1")),
            _ => GEMINI.error(429, "busy").with("retry-after", &date(7200)),
        }
    });
    dir.viva("ask Go --model gemini:m").exits(0).says(&["503: busy. Trying again in 1.5 s"]);
    let requests = server.requests();
    assert!(
        requests.len() == 4
            && requests
                .windows(2)
                .all(|pair| pair[1].at - pair[0].at >= Duration::from_millis(1500))
    );
    dir.viva("ask Go --model gemini:m").exits(3).says(&["Wait 120 minutes"]);
}

#[test]
fn fewer_requests_go_at_once_to_a_server_that_protests() {
    let (dir, server) = OPENAI.dir(|request| match request.crowd {
        ..=4 => sitter(request).after_ms(15),
        _ => OPENAI.error(429, "too many").with("retry-after-ms", "5"),
    });
    dir.write_bank(300);
    dir.viva(&format!("{EXAM} --concurrency 64")).exits(0);
    // Without adapting, each reply would cost about forty refusals.
    assert!(server.requests().len() < 500);

    dir.write("viva.toml", "[models.\"openai:m\"]\nconcurrency = 2");
    dir.viva(&format!("{EXAM} --limit 40 --concurrency 64")).exits(0);
    assert_eq!(server.requests().iter().map(|request| request.crowd).max(), Some(2));
}

#[test]
fn no_key_reaches_the_store_an_export_or_a_message() {
    let secrets =
        [KEY, "header-secret-1234", "query-secret-1234", "field-secret-1234", "path-secret-1234"];
    let (mut dir, server) = OPENAI.dir(move |request| {
        let leak = format!(
            "{} {:?} {}",
            request.path,
            [request.header("authorization"), request.header("x-team")],
            request.body["api_key"]
        );
        let mut request = request.clone();
        request.path = "/v1/chat/completions".into();
        match if prompt(&request).contains('_') { 1 } else { question(&request) % 3 } {
            0 if question(&request) > 5 => {
                let escaped = OPENAI.error_body(400, &leak).to_string().replace('-', "\\u002d");
                Reply { status: 400, ..Reply::typed("application/json", escaped) }
            }
            1 => OPENAI.reply(&request, &saying(format!("{leak} Answer: 1"))),
            _ => sitter(&request),
        }
    });
    dir.set("HOOK", secrets[4]);
    dir.set("TEAM", secrets[1]);
    dir.write_bank(12);
    let mut shown = String::new();
    for streams in [false, true] {
        dir.write("viva.toml", format!(
            "[models.m]\nmodel = \"openai:m\"\nurl = \"{}/${{HOOK}}/v1?key={}\"\nkey_variable = \"OPENAI_API_KEY\"\nrevision = \"{streams}\"\nstream = {streams}\n\
             headers = {{ x-team = \"${{TEAM}}\" }}\nextra = {{ api_key = \"{}\" }}",
            server.url, secrets[2], secrets[3]
        ));
        for command in [
            "exam run bank.jsonl -m m --json",
            "export latest",
            "export latest --format md",
            "doctor",
            "cache list",
            "ask _ -m m",
        ] {
            let ran = dir.viva(command).exits(0);
            shown += &(ran.stdout + &ran.stderr);
        }
    }
    for file in std::fs::read_dir(dir.path(".viva")).unwrap() {
        shown += &String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap_or_default());
    }
    assert!(shown.contains("Bearer [redacted]"));
    assert_eq!(secrets.map(|secret| shown.contains(secret)), [false; 5]);

    for line in [
        format!("api_key = \"{KEY}\""),
        format!("headers = \"{KEY}\""),
        format!("key_variable = \"{KEY}\""),
        format!("url = {KEY}"),
    ] {
        dir.write("viva.toml", format!("[models.m]\nmodel = \"openai:m\"\n{line}"));
        let ran = Ran::from(spawn(&dir, "ask Go -m m").wait_with_output().unwrap()).exits(2);
        assert!(!ran.stderr.contains(KEY), "{}", ran.stderr);
    }
}

#[test]
fn one_bad_question_does_not_stop_a_run_however_often_it_is_repeated() {
    for (status, code) in [(400, 0), (500, 3)] {
        let mut first = None;
        let (dir, _server) = OPENAI.dir(move |request| {
            match *first.get_or_insert(question(request)) == question(request) {
                true => OPENAI.error(status, "not this one"),
                false => sitter(request),
            }
        });
        dir.write_bank(10);
        let report =
            dir.viva(&format!("{EXAM} --repeats 5 --retries 0 --concurrency 1")).exits(code).json();
        assert_eq!(report["counts"]["scored"], 45);
    }
}

#[test]
fn a_spell_of_rejections_stops_the_run_and_costs_it_no_item() {
    let mut count = 0;
    let (dir, _server) = OPENAI.dir(move |request| {
        count += 1;
        if (5..25).contains(&count) {
            OPENAI.error(400, "no model is loaded")
        } else {
            sitter(request)
        }
    });
    dir.write_bank(60);
    dir.viva(&format!("{EXAM} --concurrency 1")).exits(3).says(&["now rejected"]);
    assert_eq!(dir.report("resume latest")["counts"]["scored"], 60);
}
