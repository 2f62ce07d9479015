//! Dumps, documents and demonstrations, AppAgent's real ones among them.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::players::*;
use crate::support::*;

fn files(folder: impl AsRef<Path>, ending: &str) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.to_string_lossy().ends_with(ending)).collect()
}

fn elements(dir: &TestDir, xml: impl AsRef<Path>, flags: &str) -> Vec<Value> {
    list(&dir.report(&format!("phone look --xml {} {flags}", xml.as_ref().display()))["elements"])
        .to_owned()
}

#[test]
#[ignore = "needs VIVA_REFERENCE_DATA"]
fn tags_give_the_recorded_uids() {
    let (dir, mut checked) = (TestDir::new(), 0);
    for app in ["Amazon", "YouTube"] {
        let demo = &files(reference_data(&format!("appagent/apps/{app}/demos")), "")[0];
        let record = std::fs::read_to_string(demo.join("record.txt")).unwrap();
        for (number, (call, uid)) in
            (1..).zip(record.lines().filter_map(|line| line.rsplit_once(":::")))
        {
            let Some(xml) = files(demo.join("xml"), &format!("_{number}.xml")).pop() else {
                continue;
            };
            let tag: usize = call.split(['(', ')', ':']).nth(1).unwrap().parse().unwrap();
            let element = &elements(&dir, xml, "--elements appagent")[tag - 1];
            assert_eq!((&element["tag"], text(&element["uid"])), (&json!(tag), uid));
            checked += 1;
        }
    }
    assert_eq!(checked, 9);
    for (screen, tags) in [("clock_home", 8), ("clock_timer_keypad", 19)] {
        let xml = reference_data(&format!("appagent/dumps/{screen}.xml"));
        assert_eq!(elements(&dir, xml, "--elements appagent").len(), tags);
    }
}

#[test]
#[ignore = "needs VIVA_REFERENCE_DATA"]
fn every_real_dump_gives_the_same_elements_however_it_is_spoilt() {
    let dir = TestDir::new();
    let mut dumps = files(reference_data("appagent/dumps"), ".xml");
    for app in ["Amazon", "YouTube"] {
        dumps.extend(files(
            files(reference_data(&format!("appagent/apps/{app}/demos")), "")[0].join("xml"),
            ".xml",
        ));
    }
    assert_eq!(dumps.len(), 30);
    for dump in dumps {
        let (clean, xml) = (elements(&dir, &dump, ""), std::fs::read_to_string(&dump).unwrap());
        assert!(!clean.is_empty(), "{dump:?}");
        let variants = [
            format!("{xml}UI hierchary dumped to: /dev/tty\n").into_bytes(),
            format!("\u{feff}{xml}").into_bytes(),
            format!("java.io.FileNotFoundException: <theme>\n\tat miui\n{xml}").into_bytes(),
            xml.replace(" text=\"", " text=\"&#0;\0\u{1}&#xD83D;&#99999999999;").into_bytes(),
            format!("\u{feff}{xml}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        ];
        for (index, variant) in variants.into_iter().enumerate() {
            dir.write("spoilt.xml", variant);
            assert_eq!(elements(&dir, "spoilt.xml", ""), clean, "{dump:?}, variant {index}");
        }
    }
}

#[test]
#[ignore = "needs VIVA_REFERENCE_DATA"]
fn real_documents_import_and_real_demonstrations_teach() {
    let ((dir, server), apps) = (player(|_| String::new()), reference_data("appagent/apps"));
    let forks = reference_data("appagent/fork_variants/plain_text_docs");
    // One of Amazon's 23 is about the Enter key, and becomes a note.
    for (app, docs, entries, notes) in
        [("amazon", &apps, 22, 1), ("Photos", &apps, 5, 0), ("Settings", &forks, 2, 0)]
    {
        let read = dir.report(&format!("phone docs --app {app} --docs {docs} --save own"));
        assert_eq!((list(&read["elements"]).len(), list(&read["notes"]).len()), (entries, notes));
        assert_eq!(dir.report(&format!("phone docs --app {app} --docs own")), read);
    }
    let demo = &files(format!("{apps}/Amazon/demos"), "")[0];
    let screen = elements(
        &dir,
        &files(demo.join("xml"), "_1.xml")[0],
        &format!("--elements appagent --app Amazon --docs {apps}"),
    );
    assert!(texts(&screen[10]["documents"])[0].starts_with("On tap: "));
    let settings = elements(
        &dir,
        reference_data("appagent/dumps/app_drawer.xml"),
        &format!("--app Settings --docs {forks}"),
    );
    let documented = Vec::from_iter(
        settings
            .iter()
            .filter(|element| element["documents"] != json!([]))
            .map(|element| text(&element["text"])),
    );
    assert_eq!(documented, ["Settings"]);

    let youtube = &files(format!("{apps}/YouTube/demos"), "")[0];
    dir.viva(&format!("phone learn {} -m openai:m", youtube.display())).exits(0);
    assert_eq!(server.requests().len(), 7);
    let search = elements(&dir, &files(youtube.join("xml"), "_2.xml")[0], "--app YouTube");
    assert!(search.iter().any(|element| element["text"] == "Search"
        && texts(&element["documents"]).concat().contains("SHOWN tap")));
    assert!(dir.read("apps/YouTube.toml").contains("id_search_edit_text_0"));
    dir.viva(&format!("phone learn {} -m openai:m", demo.display())).exits(0);
    assert!(prompts(&server).iter().all(|prompt| prompt.images.len() == 2));

    dir.write(
        "fork/record.txt",
        std::fs::read(reference_data("appagent/fork_variants/record_with_enter.txt")).unwrap(),
    );
    assert_eq!(dir.report("phone learn fork --app fork -m openai:m")["counts"]["rejected"], 0);
    assert_eq!(list(&dir.episodes()[0]["steps"])[2]["words"], "press Enter");

    dir.write(
        "data/appagent/testset.md",
        std::fs::read(reference_data("appagent/testset.md")).unwrap(),
    );
    let planned = dir.report("phone bench appagent -m openai:m --dry-run");
    assert_eq!(
        (&planned["counts"]["items"], &planned["usage"][0]["calls"]),
        (&json!(45), &json!(450))
    );
}

fn dump(scale: i64, rows: &[&str]) -> String {
    let bounds = |edges: [i64; 4]| {
        let [left, top, right, bottom] = edges.map(|edge| edge * scale);
        format!("bounds=\"[{left},{top}][{right},{bottom}]\"")
    };
    let row = |(index, name): (i64, &&str)| {
        format!(
            r#"<node index="{index}" class="a.Row" clickable="true" {}><node index="0" class="a.TextView" text="{name}" {0}/></node>"#,
            bounds([0, 100 + 50 * index, 360, 150 + 50 * index])
        )
    };
    format!(
        r#"<hierarchy rotation="0"><node index="0" class="a.Frame" clickable="true" {}><node index="0" class="a.Button" resource-id="x:id/add" content-desc="A&amp;B &#55357;&#56832;" clickable="true" {}/><node index="1" class="a.List" resource-id="x:id/list" {0}>{}</node></node></hierarchy>"#,
        bounds([0, 0, 360, 800]),
        bounds([0, 0, 50, 50]),
        String::from_iter((0..).zip(rows).map(row))
    )
}

#[test]
fn documents_follow_their_elements_to_another_resolution_and_place() {
    let dir = TestDir::new();
    dir.write(
        "apps/x.toml",
        "version = 1\n[[element]]\nlabel = \"wi-fi\"\nwithin = \"list\"\ntap = \"NETWORKS\"\n",
    );
    dir.write(
        "apps/x/auto_docs/x.id_list_a.Row_720_100_0.txt",
        b"{'tap': '', 'long_press': \"Caf\xe9's \\u4e2d menu, d\xe9j\xe0 vu\", 'text': ''}",
    );
    dir.write("apps/x/auto_docs/x.id_list_a.Row_100_100_1.txt", "{'v_swipe': 'ANOTHER SHAPE'}");
    dir.write("big.xml", dump(3, &["Sound", "Wi-Fi"]));
    let seen = elements(&dir, "big.xml", "--app X");
    assert_eq!(
        (&seen[1]["text"], &seen[1]["bounds"]),
        (&json!("A&B 😀"), &json!([0, 0, 150, 150]))
    );
    assert_eq!(seen[3]["text"], "Wi-Fi");
    assert_eq!(seen[3]["documents"], json!(["On tap: NETWORKS"]));
    // Among nameless rows, only its index says which one AppAgent meant.
    assert_eq!(seen[2]["documents"], json!(["On long press: Café's 中 menu, déjà vu"]));
    dir.write(
        "moved.xml",
        dump(1, &["Sound"]).replace(r#"index="0" class="a.Row""#, r#"index="4" class="a.Row""#),
    );
    assert_eq!(elements(&dir, "moved.xml", "--app X")[2]["documents"], seen[2]["documents"]);
    dir.viva("phone docs --app x --save own").exits(0);
    let edited = dir.read("own/x.toml").replace("\"ANOTHER SHAPE\"", "\"EDITED\" # why");
    dir.write("own/x.toml", &edited);
    dir.viva("phone docs --app x --save own").exits(0);
    assert!(edited.contains("EDITED") && dir.read("own/x.toml") == edited);
    // AppAgent fails on a top node that can be tapped.
    assert_eq!(elements(&dir, "big.xml", "--elements appagent")[0]["uid"], "a.Frame_1080_2400_0");

    dir.write("apps/x/auto_docs/torn.txt", "{'tap': 'never ends");
    dir.viva("phone docs --app x").exits(1).says(&["torn.txt", "not a Python dict"]);
    dir.write("apps/x.toml", "[[element]]\nlabel = \"a\"\ntapp = \"b\"\n");
    dir.viva("phone docs --app x").exits(2).says(&["x.toml (element 1)", "tapp"]);
    dir.write("new/x.toml", "version = 2\n");
    dir.write("apps/x.toml", "");
    dir.viva("phone docs --app x --save new").exits(2).says(&["version 2", "Upgrade"]);
    assert_eq!(dir.read("new/x.toml"), "version = 2\n");

    for (xml, cause) in [
        ("ERROR: could not get idle state.".to_owned(), "no <hierarchy>"),
        (dump(1, &["a"])[..200].to_owned(), "uiautomator dump"),
        (format!("<hierarchy>{}", "<node>".repeat(100_000)), "500 levels"),
        ("<hierarchy>\n<node bounds=\"[1,2]\"/></hierarchy>".to_owned(), "line 2: bounds"),
    ] {
        dir.write("bad.xml", xml);
        dir.viva("phone look --xml bad.xml").exits(2).says(&["bad.xml", cause]);
    }
}
