//! Writing, labelling, translating, reviewing and releasing questions.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::players::Prompt;
use crate::server::Server;
use crate::support::*;
use crate::vendors::*;
use crate::viewer::MARKUP;

fn scripted(mut reply: impl FnMut(&Prompt) -> String + Send + 'static) -> (TestDir, Server) {
    OPENAI.dir(move |request| OPENAI.reply(request, &saying(reply(&Prompt::of(request)))))
}

fn lines(dir: &TestDir, file: &str) -> Vec<Value> {
    dir.read(file).lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

fn question(id: &str, stem: &str, answer: &str, labels: &[&str]) -> Value {
    json!({"id": id, "question": stem, "options": [answer, "Something else"], "answer": answer, "labels": labels})
}

/// A careful writer and checker, but for the flaw that a passage's first word names.
pub fn write_or_check(prompt: &Prompt) -> String {
    let passage = prompt.text.lines().next().unwrap();
    let flaw = passage.split(' ').next().unwrap();
    if prompt.text.contains("which options are right") {
        let letter = |option: &str| {
            prompt.text.lines().find(|line| line.ends_with(option)).unwrap()[..1].to_owned()
        };
        return match flaw {
            "Ambiguous" => {
                format!("Right: {}. Grease, {}. Sand", letter(". Grease"), letter(". Sand"))
            }
            "Miskeyed" => format!("**Right:** {}. Sand", letter(". Sand")),
            _ => format!("A thought. Right: {}. A lubricant", letter(". Grease")),
        };
    }
    let quote = if flaw == "Invented" {
        "A sentence that is nowhere in it."
    } else {
        passage.split(". ").next().unwrap()
    };
    let stem = match flaw {
        "Leaning" => "According to the text, what does it need?".to_owned(),
        "Chinese" => "文中提到需要什么？".to_owned(),
        "Telling" => "What does it need, if not more grease?".to_owned(),
        _ => format!("What is needed where {}?", passage.chars().take(24).collect::<String>()),
    };
    let answer =
        if flaw == "Long" { "Grease of the heaviest grade that is sold" } else { "Grease" };
    let last = match flaw {
        "Alike" => "grease.",
        "Parroted" => "A wrong answer.",
        _ => "Salt",
    };
    match flaw {
        "Mute" => "No.".to_owned(),
        _ => format!(
            "Quote: \"{quote}\"\nQuestion: {stem}\nAnswer: {answer}\nWrong: Sand\nWrong 2: 2. Water\nWrong 3: {last}"
        ),
    }
}

#[test]
fn questions_are_written_from_documents_of_each_kind_with_their_pages() {
    let (dir, _server) = scripted(write_or_check);
    dir.write("docs/broken.pdf", "%PDF-1.4\nnothing more");
    dir.write("docs/broken.docx", "no archive");
    dir.write("docs/page.html", "<script>SCRIPT()</script><p>The <b>chain</b> of the gate rusts in a single winter. Brush it down in the autumn, and again when the snow has gone.</p>");
    dir.write(
        "docs/zh.txt",
        encoding_rs::GBK
            .encode("水泵的皮垫每年春天都要上油，否则就会干裂漏水，影响整个夏天的灌溉。")
            .0,
    );
    dir.browse("documents.py", &[]);
    let write = "bank write docs -m openai:m --per-passage 1 --out new.jsonl";
    let ran = dir.viva(&format!("{write} --json")).exits(0).says(&[
        "broken.pdf: is not a whole PDF",
        "broken.docx",
        "scan.pdf: holds no text",
    ]);
    assert_eq!(
        ran.json()["counts"],
        json!({"items": 5, "scored": 5, "unscored": 0, "rejected": 3})
    );
    let written = lines(&dir, "new.jsonl");
    let origins = Value::from_iter(written.iter().map(|question| {
        json!([
            question["origin"]["source"],
            question["origin"]["page"],
            text(&question["origin"]["quote"]).chars().take(14).collect::<String>()
        ])
    }));
    let expected = json!([
        ["docs/manual.pdf", 1, "The hand pump "],
        ["docs/manual.pdf", 2, "The diesel gen"],
        ["docs/page.html", null, "The chain of t"],
        ["docs/winch.docx", 2, "The winch & it"],
        ["docs/zh.txt", null, "水泵的皮垫每年春天都要上油，"],
    ]);
    assert_eq!(origins, expected);
    assert_eq!(
        [&written[0]["origin"]["written_by"], &written[0]["origin"]["checked_by"]],
        ["model:openai:m"; 2]
    );
    assert!(written.iter().any(|question| question["options"][0] != "Grease"));
    assert_eq!(dir.viva("export latest --format bank").exits(0).lines(), written);
    assert_eq!(dir.viva("bank convert new.jsonl").exits(0).lines(), written);
    dir.viva(write).exits(2).says(&["exists already"]);
    dir.viva("bank write docs/scan.pdf -m openai:m").exits(2).says(&["OCR"]);
}

#[test]
fn a_flawed_question_is_dropped_and_its_reason_counted() {
    let (dir, _server) = scripted(write_or_check);
    let flaws = [
        "Sound",
        "Invented",
        "Leaning",
        "Chinese",
        "Telling",
        "Long",
        "Alike",
        "Mute",
        "Parroted",
        "Ambiguous",
        "Miskeyed",
    ];
    dir.write("notes.md", flaws.map(|flaw| format!("{flaw} machines must be looked after. Each has a part that moves, and that part wears out.")).join("\u{c}"));
    let ran = dir.viva("bank write notes.md -m openai:m --per-passage 1").exits(0);
    assert_eq!(column(&ran.lines(), "answer"), ["Grease"]);
    assert!(ran.lines()[0]["options"].as_array().unwrap().contains(&json!("Water")));
    let counts = "10 of 11 questions fell short (checker disagrees: 1; given away by length: 1; given away by wording: 1; leans on passage: 2; \
        options alike: 1; quote not found: 1; two right options: 1; unreadable: 2)";
    ran.says(&[counts]);
    assert_near(
        &metric(&dir.report("show latest"), "dropped", "reason", "leans on passage")["value"],
        2.0 / 11.0,
        1e-9,
    );
    assert_eq!(
        dir.viva("bank write notes.md -m openai:m").exits(0).says(&["repeated: 3"]).lines().len(),
        1
    );
}

const TREE: &str =
    r#"{"Science": {"Physics": ["Optics", "Heat"], "Biology": []}, "Law": ["Torts"]}"#;

#[test]
fn a_labeller_keeps_to_the_tree_and_learns_from_corrections() {
    let dir = TestDir::new();
    let topics = [
        ("lens mirror prism", "Optics"),
        ("boiler steam kelvin", "Heat"),
        ("negligence damages duty", "torts"),
    ];
    dir.write("tree.json", TREE);
    dir.write_lines(
        "seed.jsonl",
        (0..60).map(|n| {
            question(
                &format!("s{n}"),
                &format!("Case {n} of {}", topics[n % 3].0),
                "Yes",
                &[topics[n % 3].1],
            )
        }),
    );
    dir.write_lines(
        "new.jsonl",
        [
            question("a", "Which mirror or prism?", "Yes", &[]),
            question("b", "A solar furnace case", "Yes", &["Old"]),
            question("c", "Are damages due for negligence?", "Yes", &[]),
        ],
    );
    let report = dir.report("bank train seed.jsonl --taxonomy tree.json --out l");
    assert_eq!(metric(&report, "recall", "level", "level 3")["value"], 1.0);
    let labelled = dir.viva("bank label new.jsonl --labeller l").exits(0).lines();
    assert_eq!(
        [&labelled[0]["labels"], &labelled[2]["labels"]],
        [&json!(["Science", "Physics", "Optics"]), &json!(["Law", "Torts"])]
    );
    assert!(labelled.iter().all(|question| {
        numbers(&question["confidence"]).is_sorted_by(|parent, child| parent >= child)
    }));
    let mut doubtful =
        dir.viva("bank label new.jsonl --labeller l --least-certain 1").exits(0).lines();
    assert_eq!(
        (column(&doubtful, "id"), &doubtful[0]["origin"]["labelled_by"]),
        (vec!["b"], &json!("labeller:l"))
    );

    let mut twin = doubtful[0].clone();
    twin["question"] = json!("Another solar furnace");
    doubtful.push(twin);
    doubtful.iter_mut().for_each(|row| row["labels"] = json!(["Biology"]));
    dir.write_lines("guesses.jsonl", doubtful.clone());
    dir.viva("bank train seed.jsonl guesses.jsonl --taxonomy tree.json --out l")
        .exits(0)
        .says(&["no person has checked them: 2"]);
    doubtful.iter_mut().for_each(|row| row["origin"]["checked_by"] = json!("person:a"));
    dir.write_lines("checked.jsonl", doubtful);
    dir.viva("bank train seed.jsonl checked.jsonl --taxonomy tree.json --out l").exits(0);
    assert_eq!(
        dir.viva("bank label new.jsonl --labeller l").lines()[1]["labels"],
        json!(["Science", "Biology"])
    );

    dir.viva("bank train new.jsonl --taxonomy tree.json --out m")
        .exits(2)
        .says(&["training needs 10"]);
    dir.viva("bank train seed.jsonl --out seed.jsonl").exits(2).says(&["would be lost"]);
    dir.viva("bank label new.jsonl --labeller tree.json").exits(2).says(&["not a labeller"]);
    dir.write("l", r#"{"viva_labeller": 2}"#);
    dir.viva("bank label new.jsonl --labeller l").exits(2).says(&["Upgrade Viva"]);
}

#[test]
#[ignore = "needs VIVA_REFERENCE_DATA"]
fn the_labeller_matches_a_tuned_svm_on_xiezhi() {
    let (dir, tree) = (TestDir::new(), reference_data("xiezhi/subjects_tree_chn.json"));
    let rows =
        dir.viva(&format!("bank convert {}", reference_data("xiezhi/specialty_zh.json"))).lines();
    let part = |is_held_out: bool| {
        Vec::from_iter(
            (1..)
                .zip(&rows)
                .filter(|(n, _)| (n % 5 == 0) == is_held_out)
                .map(|(_, row)| row.clone()),
        )
    };
    dir.write_lines("train.jsonl", part(false));
    dir.write_lines("test.jsonl", part(true));
    dir.viva(&format!("bank train train.jsonl --taxonomy {tree} --out l")).exits(0);
    let (labelled, right) =
        (dir.viva("bank label test.jsonl --labeller l").exits(0).lines(), part(true));
    let categories: Value = serde_json::from_str(&std::fs::read_to_string(tree).unwrap()).unwrap();
    for (is_top, least) in [(false, 0.82), (true, 0.87)] {
        let set = |row: &Value| {
            HashSet::<String>::from_iter(
                texts(&row["labels"])
                    .into_iter()
                    .filter(|label| !is_top || categories.get(label).is_some())
                    .map(str::to_owned),
            )
        };
        let pairs = labelled.iter().zip(&right).map(|(given, right)| (set(given), set(right)));
        let (hits, sizes) = pairs.fold((0, 0), |(hits, sizes), (given, right)| {
            (hits + given.intersection(&right).count(), sizes + given.len() + right.len())
        });
        assert!(2.0 * hits as f64 / sizes as f64 >= least, "{hits} of {sizes}");
    }
}

#[test]
fn a_model_labels_and_translates_with_ids_and_keys_kept() {
    let (dir, _server) = scripted(|prompt| {
        match (prompt.after("Question: "), prompt.after("Which ")) {
            ("Lost?", _) => "Question: 丢了？\nOption 2: 别的\nOption 1: 是",
            ("Does this stay in English?", "") => {
                "Question: Does this stay in English?\nOption 1: a\nOption 2: b"
            }
            (_, "") => "**Question:** 什么会折射光？\nOption 1: 别的\nOption 2: 棱镜",
            (_, asked) if asked.starts_with("field") => "Choice: science\nConfidence: 90%",
            (_, asked) if asked.contains("Physics") => "Choice: none\nConfidence: 50",
            _ => "Choice: Physics; Biology\nConfidence: 0.5",
        }
        .to_owned()
    });
    dir.write("tree.json", TREE);
    dir.write("names.json", r#"{"光学": "Optics"}"#);
    let prism = json!({"id": "p", "question": "What refracts light?", "options": ["Other", "A prism"], "answer": "A prism", "labels": ["Optics"]});
    dir.write_lines(
        "bank.jsonl",
        [
            prism,
            question("l", "Lost?", "Yes", &[]),
            question("e", "Does this stay in English?", "Yes", &[]),
        ],
    );
    let labelled = dir
        .viva("bank label bank.jsonl -m openai:m --taxonomy tree.json")
        .exits(0)
        .says(&["unreadable: 1"])
        .lines();
    assert_eq!(
        (&labelled[0]["labels"], &labelled[0]["confidence"]),
        (&json!(["Science", "Physics", "Biology"]), &json!([0.9, 0.45, 0.45]))
    );
    assert_eq!(
        (column(&labelled, "id"), &labelled[1]["labels"]),
        (vec!["p", "l", "e"], &json!([]))
    );
    let ran = dir
        .viva("bank translate bank.jsonl -m openai:m --label-names names.json")
        .exits(0)
        .says(&["unreadable: 1; wrong language: 1"]);
    let expected = json!({"id": "p", "question": "什么会折射光？", "options": ["别的", "棱镜"], "answer": "棱镜", "labels": ["光学"], "origin": {"translated_by": "model:openai:m"}});
    assert_eq!(ran.lines(), [expected]);
}

#[test]
fn a_person_accepts_edits_and_rejects_and_nothing_else_in_the_file_changes() {
    let dir = TestDir::new();
    let row = |id: &str| {
        let mut row = question(id, &format!("Is it {id}?"), "Yes", &["Old"]);
        (row["mine"], row["origin"]) = (
            json!(7),
            json!({"source": "a.pdf", "page": 2, "quote": "The quote.", "passage": format!("Before. The quote. {MARKUP}"), "written_by": "model:m"}),
        );
        row
    };
    dir.write("bank.jsonl", format!("{}\n{}\n{}\n{{torn\n", row("one"), row("two"), row("three")));
    let (_viewer, address) = dir.serve("bank review bank.jsonl");
    dir.browse("review.py", &[&format!("http://{address}"), MARKUP]);
    let rows = lines(&dir, "bank.jsonl");
    let mut accepted = row("one");
    accepted["origin"]["checked_by"] = json!("person:a");
    assert_eq!(rows[0], accepted);
    assert_eq!(
        [
            &rows[1]["question"],
            &rows[1]["answer"],
            &rows[1]["origin"]["edited_by"],
            &rows[1]["origin"]["labelled_by"]
        ],
        ["Rather: Is it two?", "Something else", "person:a", "person:a"]
    );
    assert!(
        rows[1]["labels"] == json!(["New", "Old"]) && dir.read("bank.jsonl").ends_with("{torn\n")
    );
    let manifest = dir.report("bank release bank.jsonl --name r")["manifest"].take();
    assert_eq!(
        (&manifest["removed"], &manifest["origin"]["checked_by"]),
        (&json!({"rejected in review": 1}), &json!({"person:a": 2}))
    );
    dir.viva("bank review releases/r/questions.jsonl").exits(2).says(&["never changes"]);
}

#[test]
fn a_release_drops_copies_and_never_changes() {
    let dir = TestDir::new();
    let pump = "Which part of a hand pump must be greased every spring to keep it from cracking?";
    let seal = "手压水泵的哪一个部件必须在每年春天上油，以免干裂？";
    let mut first = vec![
        question("pump", pump, "Leather seal", &["Optics"]),
        question("shouted", &pump.to_uppercase(), "the leather seal.", &[]),
        question("near", &pump.replace("must", "should"), "The leather seal", &[]),
        question("other key", &pump.replace("spring", "day"), "The handle", &["Optics"]),
        question("seal", seal, "皮垫", &["Optics"]),
        question("near zh", &format!("3、{}", seal.replace("必须", "需要")), "皮垫", &[]),
        question(
            "1914",
            "Which of these great powers was at war in the year 1914?",
            "France",
            &["Torts"],
        ),
        question(
            "1940",
            "Which of these great powers was at war in the year 1940?",
            "France",
            &["Law", "Torts", "Science", "Biology"],
        ),
        question("seen", "What does a prism do to white light?", "It splits it", &[]),
    ];
    dir.write("tree.json", TREE);
    dir.write_lines("bank.jsonl", first.clone());
    dir.write_lines(
        "train.jsonl",
        [question("t", "What does a glass prism do to white light?", "It splits it", &[])],
    );
    let release = "bank release bank.jsonl --train train.jsonl --taxonomy tree.json";
    let manifest =
        dir.report(&format!("{release} --name old --subsets --per-label 2"))["manifest"].take();
    assert_eq!(
        column(&lines(&dir, "releases/old/questions.jsonl"), "id"),
        ["pump", "other key", "seal", "1914", "1940"]
    );
    assert_eq!(
        column(&lines(&dir, "releases/old/removed.jsonl"), "repeats"),
        ["pump", "pump", "seal", "t"]
    );
    assert_eq!(manifest["disciplines"]["level 1"], json!({"Law": 2, "Science": 4}));
    assert_eq!(
        ["specialty", "interdiscipline"]
            .map(|name| manifest["files"][format!("{name}.jsonl")]["questions"].clone()),
        [3, 1]
    );
    dir.viva(&format!("{release} --name old")).exits(2).says(&["never changes"]);
    dir.viva(&format!("{release} --name new"))
        .exits(2)
        .says(&["every question is in an earlier release"]);

    first.push(question("fresh", "Where does a generator keep its filter?", "Behind a panel", &[]));
    dir.write_lines("bank.jsonl", first.clone());
    assert_eq!(
        dir.report(&format!("{release} --name new"))["manifest"]["files"]["questions.jsonl"]["questions"],
        1
    );
    assert_eq!(dir.viva("bank convert releases").exits(0).lines().len(), 6);
    (first[4]["answer"], first[6]["id"]) = (json!("Something else"), json!("war"));
    dir.write_lines("next.jsonl", [0, 4, 6, 7, 9].map(|index| first[index].clone()));
    let changes = dir.report("bank diff releases/old next.jsonl");
    assert_eq!(changes["counts"], json!({"added": 1, "removed": 1, "changed": 2, "unchanged": 2}));
    assert_eq!(
        [&changes["changes"][0]["fields"], &changes["changes"][1]["fields"]],
        [&json!(["answer"]), &json!(["id"])]
    );

    // A corrected edition stands in place of both, and its questions keep their dates.
    dir.viva("bank release next.jsonl --name corrected --whole").exits(0);
    let current = dir.viva("bank convert releases").exits(0).lines();
    assert_eq!(
        Vec::from_iter(current.iter().map(|row| text(&row["origin"]["release"]))),
        ["old", "old", "old", "old", "new"]
    );
    dir.viva("bank train bank.jsonl --out releases/old/questions.jsonl")
        .exits(2)
        .says(&["never changes"]);
    dir.viva("bank train bank.jsonl --out next.jsonl").exits(2).says(&["is no labeller"]);

    let tampered = dir.read("releases/new/questions.jsonl").replace("panel", "door");
    std::fs::remove_file(dir.path("releases/new/questions.jsonl")).unwrap();
    dir.write("releases/new/questions.jsonl", tampered);
    dir.viva("bank check releases/new").exits(2).says(&["has changed since the release \"new\""]);
}

#[test]
fn an_exam_shows_a_model_that_knows_only_the_old_release_and_a_key_that_all_dispute() {
    // Both choose "right N". One has only learnt the old questions by heart.
    let (dir, _server) = scripted(|prompt| {
        let wanted = if prompt.model == "crammer" && prompt.text.contains("fresh") {
            "wrong"
        } else {
            "right"
        };
        prompt.text.lines().find(|line| line.contains(&format!(". {wanted} "))).unwrap()[..1]
            .to_owned()
            + ", 1, 2"
    });
    for name in ["stale", "fresh"] {
        let row = |n: usize| json!({"id": format!("{name}{n}"), "question": format!("The {name} one, {n} of {}?", name.as_bytes()[0]), "options": [format!("right {n}"), format!("wrong {n}")], "answer": format!("{} {n}", if n == 0 { "wrong" } else { "right" })});
        dir.write_lines("bank.jsonl", (0..20).map(row));
        dir.viva(&format!("bank release bank.jsonl --name {name}")).exits(0);
    }
    let report = dir.report("exam run releases -m openai:crammer -m openai:scholar --options 2");
    assert_near(&figure_in(&report, "hit@1", "openai:crammer", "fresh")["value"], 0.05, 1e-9);
    assert_near(&figure(&report, "release_gap", "openai:crammer")["value"], 0.45, 1e-9);
    let warned = Vec::from_iter(
        texts(&report["warnings"])
            .into_iter()
            .filter(|warning| warning.contains("earlier releases")),
    );
    assert!(warned.len() == 1 && warned[0].starts_with("openai:crammer"), "{warned:?}");
    let releases = list(&report["provenance"]["inputs"])
        .iter()
        .filter(|input| input["role"] == "release of the bank");
    assert_eq!(Vec::from_iter(releases.map(|input| text(&input["name"]))), ["fresh", "stale"]);
    let found = dir.viva("bank check --run latest --json").exits(1).json();
    assert_eq!(
        (list(&found["all_right"]).len(), column(list(&found["likely_wrong_keys"]), "id")),
        (19, vec!["stale0"])
    );
    dir.report("exam run releases/stale -m openai:scholar --options 2");
    dir.viva("bank check --run latest").exits(2).says(&["several models"]);
}

#[test]
fn an_embedded_model_quotes_its_passage_and_names_only_labels_of_the_tree() {
    let dir = TestDir::new();
    dir.write("pump.txt", "The hand pump draws water from wells of up to seven metres. Its leather seal must be greased every spring, or it dries and cracks.");
    dir.write("tree.json", TREE);
    dir.viva(&format!("bank write pump.txt -m {SMOLLM2} --per-passage 1")).exits(0);
    let draft = &dir.episodes()[0]["drafts"][0];
    assert!(dir.read("pump.txt").contains(text(&draft["question"]["origin"]["quote"])), "{draft}");
    dir.write_lines("bank.jsonl", [question("a", "What refracts light?", "A prism", &[])]);
    let labelled = dir
        .viva(&format!("bank label bank.jsonl -m {SMOLLM2} --taxonomy tree.json"))
        .exits(0)
        .lines();
    assert!(["Science", "Law"].contains(&text(&labelled[0]["labels"][0])));
}
