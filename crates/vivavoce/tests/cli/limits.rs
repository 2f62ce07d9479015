//! Inputs that are far larger than they look, and files that say something other than they seem to.

use std::io::Write;

use serde_json::{Value, json};

use crate::sandbox::CASES;
use crate::support::*;
use crate::vendors::*;

/// One page with this content, and a form `/X` that draws itself.
fn pdf(content: &[u8]) -> Vec<u8> {
    let resources = "/Resources<</XObject<</X 5 0 R>>>>";
    let stream = |entries: &str, data: &[u8]| {
        [format!("<<{entries}/Length {}>>stream\n", data.len()).as_bytes(), data, b"\nendstream"]
            .concat()
    };
    let mut packer = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(content).unwrap();
    let objects = [
        b"<</Type/Catalog/Pages 2 0 R>>".to_vec(),
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>".to_vec(),
        format!("<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]{resources}/Contents 4 0 R>>")
            .into_bytes(),
        stream("/Filter/FlateDecode", &packer.finish().unwrap()),
        stream(&format!("/Subtype/Form/BBox[0 0 1 1]{resources}"), b"/X Do"),
    ];
    let (mut file, mut table) = (b"%PDF-1.4\n".to_vec(), String::new());
    for (number, object) in (1..).zip(objects) {
        table += &format!("{:010} 00000 n \n", file.len());
        file.extend([format!("{number} 0 obj\n").as_bytes(), &object, b"\nendobj\n"].concat());
    }
    let end = format!(
        "xref\n0 6\n0000000000 65535 f \n{table}trailer<</Size 6/Root 1 0 R>>\nstartxref\n{}\n%%EOF\n",
        file.len()
    );
    [file, end.into_bytes()].concat()
}

#[test]
fn a_document_that_crashes_its_parser_or_nests_too_deeply_is_skipped_by_name() {
    let (dir, _server) = OPENAI.desk_saying(saying("nothing"));
    dir.write("docs/loop.pdf", pdf(b"/X Do"));
    dir.write("docs/nested.html", "<div>".repeat(50_000) + "Text.");
    dir.viva("bank write docs -m openai:m").exits(2).says(&["loop.pdf", "nested.html", "2000"]);
    dir.write("docs/sound.txt", "Glass bends light, and so does water. ".repeat(20));
    dir.viva("bank write docs -m openai:m --dry-run").exits(0).says(&["loop.pdf"]);
}

#[test]
fn a_table_of_too_many_rows_is_refused() {
    let dir = TestDir::new();
    dir.write("rows.csv", "question,A,B,answer\n".to_owned() + &"q,a,b,A\n".repeat(3_000_100));
    dir.viva("bank check rows.csv").exits(2).says(&["rows.csv", "million"]);
}

#[test]
fn schemas_that_all_refer_to_each_other_are_cut_at_a_limit() {
    let dir = TestDir::new();
    let link = |number: usize| json!({"$ref": format!("#/components/schemas/S{number}")});
    let schema = json!({"type": "object", "properties": Value::from_iter((0..16).map(|to| (format!("p{to}"), link(to))))});
    let post = json!({"operationId": "add", "requestBody": {"content": {"application/json": {"schema": link(0)}}}});
    let schemas = Value::from_iter((0..16).map(|number| (format!("S{number}"), schema.clone())));
    dir.write(
        "api.json",
        json!({"paths": {"/a": {"post": post}}, "components": {"schemas": schemas}}).to_string(),
    );
    let ran = dir.viva("sandbox toolkit api.json").exits(0).says(&["of add", "64 KiB"]);
    assert!(ran.json().to_string().len() < 100_000 && ran.stdout.contains("\"p15\""));
}

#[test]
fn a_newer_cases_file_is_refused_and_yaml_words_stay_words() {
    let dir = TestDir::new();
    dir.write("cases.yaml", format!("version: 9{CASES}"));
    dir.viva("sandbox check cases.yaml").exits(2).says(&["version 9"]);
    dir.write(
        "calls.yaml",
        "- {name: n, parameters: {properties: {a: {enum: [n, no, on, y, 010, 1.50, 7]}}}}",
    );
    let toolkits = dir.viva("sandbox toolkit calls.yaml").exits(0).json();
    assert_eq!(
        toolkits[0]["tools"][0]["input_schema"]["properties"]["a"]["enum"],
        json!(["n", "no", "on", "y", "010", 1.5, 7])
    );
}

#[test]
fn direction_controls_stay_out_of_a_markdown_export() {
    let (dir, _server) = OPENAI.desk_saying(saying("1"));
    dir.write_lines("bank.jsonl", ["a\u{202e}b", "c\u{2066}d"].map(|label| json!({"question": label, "options": ["x", "y"], "answer": "x", "labels": [label]})));
    dir.viva("exam run bank.jsonl -m openai:m").exits(0);
    let report = dir.viva("export latest --format md").exits(0).stdout;
    assert!(report.contains("| a") && !report.contains(['\u{202e}', '\u{2066}']), "{report}");
}
