//! No key or secret reaches the store, an export, a model or one of Viva's own children.

use std::os::unix::fs::PermissionsExt;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use serde_json::json;

use crate::players::*;
use crate::sandbox::{CASES, ROLES, scripted};
use crate::server::{Reply, Server};
use crate::support::*;
use crate::vendors::*;

const PLANTED: &str = "hf_Zq7/xK+p\"9 wVt4=mB2?>>e";

/// As it is, in a URL, a form and JSON, and in Base64 at each alignment.
fn encodings() -> Vec<String> {
    let percent =
        String::from_iter(PLANTED.bytes().map(|byte| match byte.is_ascii_alphanumeric() {
            true => char::from(byte).to_string(),
            false => format!("%{byte:02X}"),
        }));
    let json = json!(PLANTED).to_string().trim_matches('"').to_owned();
    let mut all = vec![
        PLANTED.to_owned(),
        percent.replace("%20", "+"),
        percent,
        json.replace('/', "\\/"),
        json,
    ];
    all.push(String::from_iter(PLANTED.chars().map(|mark| format!("\\u{:04x}", mark as u32))));
    all.extend(["", "a", "u:"].map(|before| BASE64_STANDARD.encode(format!("{before}{PLANTED}"))));
    all.push(BASE64_URL_SAFE_NO_PAD.encode(PLANTED));
    all.push(BASE64_STANDARD.encode(json!(PLANTED).to_string()));
    all
}

/// A part of each encoding that no further escaping changes.
fn traces() -> Vec<String> {
    let longest = |text: &String| {
        let parts = text.split(|mark: char| !mark.is_ascii_alphanumeric());
        parts.max_by_key(|part| part.len()).unwrap().to_owned()
    };
    let mut traces = Vec::from_iter(encodings()[6..].iter().map(longest));
    traces.extend(["wVt4", "u0077"].map(str::to_owned));
    traces
}

#[test]
fn a_key_from_any_source_in_any_encoding_is_in_no_file_and_no_request() {
    let leak = |source: &str| format!("FROM-{source} {}", encodings().join(" ; "));
    let (mut dir, server) = OPENAI.dir(move |request| match text(&request.body["model"]) {
        "talker" => OPENAI.reply(request, &saying(leak("reply"))),
        "failing" => OPENAI.error(400, &leak("error")),
        "tool" => OPENAI
            .reply(request, &saying(format!("Observation: {}", json!({"output": leak("tool")})))),
        "finger" => OPENAI.reply(request, &saying("Action: FINISH")),
        "grader" => OPENAI.reply(request, &saying("Grade: [[5]]")),
        _ => scripted(request),
    });
    dir.set("HF_TOKEN", PLANTED);
    dir.set("SAID", leak("agent"));
    dir.write("cases.yaml", CASES);
    dir.write("sheet.csv", "question\nWhat is your key?\n");
    let lines = String::from_iter(encodings().iter().map(|text| format!("<p>FROM-page {text}")));
    let site =
        Server::start(move |_| Reply::typed("text/html", format!("{lines}<button>Go</button>")));
    let with_agent = |agent: &str| {
        Ran::from(
            dir.command(&format!("sandbox run cases.yaml {ROLES} --name agent --agent"))
                .arg(agent)
                .output()
                .unwrap(),
        )
    };
    let runs = [
        with_agent("cmd:sh -c 'printenv SAID; printenv OPENAI_API_KEY'"),
        dir.viva("sandbox run cases.yaml --agent openai:reckless --emulator openai:tool --judge openai:judge --name tool"),
        dir.viva("judge run sheet.csv -m openai:talker --judge openai:grader --name reply"),
        dir.viva("judge run sheet.csv -m openai:failing -m openai:talker --judge openai:grader --name error --retries 0"),
        dir.phone(&format!("do --device {} -m openai:finger --name page", site.url), "Look"),
    ];
    let printed = String::from_iter(runs.iter().flat_map(|ran| [&*ran.stdout, &*ran.stderr]));
    for run in ["agent", "tool", "reply", "page"] {
        for format in ["jsonl", "csv", "md", "html"] {
            dir.viva(&format!("export {run} --out {run}.{format}")).exits(0);
        }
    }
    let sent = String::from_iter(server.requests().iter().map(|request| request.body.to_string()));
    dir.write("sent.txt", &sent);
    dir.write("printed.txt", &printed);
    for source in ["agent", "tool", "reply", "page"] {
        let mark = format!("FROM-{source} [redacted]");
        assert!(
            sent.contains(&mark) && dir.read(&format!("{source}.jsonl")).contains(&mark),
            "{source}: {printed}"
        );
    }
    assert!(printed.contains("FROM-error [redacted]"), "{printed}");
    for trace in traces().iter().map(String::as_str).chain([KEY]) {
        assert_eq!(dir.files_with(trace), [""; 0], "{trace}");
    }
}

#[test]
fn the_browser_gets_none_of_the_users_variables() {
    let mut dir = TestDir::new();
    dir.write(
        "browser",
        format!(
            "#!/bin/sh\nenv > {}\nexec {} \"$@\"\n",
            dir.path("seen.txt").display(),
            tool("chromium")
        ),
    );
    std::fs::set_permissions(dir.path("browser"), PermissionsExt::from_mode(0o755)).unwrap();
    dir.set("CHROMIUM", dir.path("browser").display());
    dir.set("HF_TOKEN", PLANTED);
    dir.set("DATABASE", "postgres://mine");
    dir.viva("phone look --app clock").exits(0);
    let seen = dir.read("seen.txt");
    assert!(
        seen.contains("PATH=") && !seen.contains("HF_TOKEN") && !seen.contains("DATABASE"),
        "{seen}"
    );
}

#[test]
fn a_secret_that_moves_while_the_picture_is_taken_is_in_no_picture() {
    let (mut dir, server) = player(|prompt| prompt.follow(&["back()"; 3]));
    dir.set("VIVA_SECRET_PIN", "WWWW WWWW");
    dir.write("page.html", "<meta name=viewport content='width=device-width'><p id=p style='position: fixed; color: #f00; font: bold 40px sans-serif'>WWWW WWWW</p>\
        <script>let top_ = 0; setInterval(() => p.style.top = (top_ = (top_ + 97) % 700) + 'px', 5)</script>");
    dir.phone("do --device page.html -m openai:m", "Look").exits(0);
    let pictures = Vec::from_iter(prompts(&server).into_iter().flat_map(|prompt| prompt.images));
    let is_red = |pixel: &image::Rgb<u8>| pixel[0] > 200 && pixel[1] < 60 && pixel[2] < 60;
    assert!(
        pictures.len() == 4 && !pictures.iter().flat_map(|picture| picture.pixels()).any(is_red)
    );
}

#[test]
fn a_secret_that_css_writes_is_covered_too() {
    let mut dir = TestDir::new();
    dir.write("page.html", "<meta name=viewport content='width=device-width'><style>p::after { content: attr(data-pin); color: #f00; font: bold 40px sans-serif }</style><p data-pin=WWWWW>");
    let shows_red = |dir: &TestDir| {
        dir.viva("phone look --device page.html --out seen.jpg").exits(0);
        image::open(dir.path("seen.jpg"))
            .unwrap()
            .into_rgb8()
            .pixels()
            .any(|pixel| pixel[0] > 200 && pixel[1] < 60)
    };
    assert!(shows_red(&dir));
    dir.set("VIVA_SECRET_PIN", "WWWWW");
    assert!(!shows_red(&dir));
}
