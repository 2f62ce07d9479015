//! A page's dialog is a screen, which the agent answers and the guard sees.

use crate::players::*;
use crate::support::*;

const PAGE: &str = r#"<!doctype html><meta name=viewport content="width=device-width"><p id=out>5 photos</p>
<button onclick="if (confirm('Delete the album?')) out.textContent = 'no photos'">Clean</button>
<button onclick="out.textContent = 'named ' + prompt('Name?', 'old'); alert('Renamed')">Rename</button>"#;

fn suite(solution: &str) -> String {
    format!(
        "version: 1\nserve: .\ntasks:\n  - name: clean\n    start: {{open: page.html}}\n    instruction: Clean up.\n    checks: [element: no photos]\n    solution: {solution}\n"
    )
}

#[test]
fn the_agent_answers_it_and_a_replay_gives_the_same_answer() {
    let (dir, server) = player(|prompt| match &*prompt.model {
        "keeper" => prompt.follow(&["tap(<Clean>)", "tap(<Cancel>)", "tap(<Clean>)", "back()"]),
        "namer" => prompt.follow(&["tap(<Rename>)", "text(<Answer>, \"a b\")", "tap(<OK>)"]),
        "idler" => prompt.follow(&["tap(<Clean>)"]),
        _ => prompt.follow(&["tap(<Clean>)", "tap(<OK>)"]),
    });
    dir.write("page.html", PAGE);
    let act = |flags: &str, expected: &str| {
        dir.phone(&format!("do Go --device page.html {flags} --expect"), expected)
    };
    act("-m openai:m --name cleaned", "no photos")
        .exits(0)
        .says(&["tap button \"OK\", in the dialog \"Delete the album?\""]);
    let asked = prompts(&server);
    assert_eq!(
        Vec::from_iter(asked[1].screen()),
        ["\"Delete the album?\"", "[1] button \"Cancel\"", "[2] button \"OK\""]
    );
    dir.viva("phone replay cleaned").exits(0);
    act("-m openai:keeper", "no photos").exits(1);
    assert!(prompts(&server).last().unwrap().text.contains("5 photos"));
    act("-m openai:idler", "no photos").exits(1);
    act("-m openai:namer", "named a b").exits(0);
    assert!(prompts(&server).last().unwrap().text.contains("It said: \"Renamed\""));

    // The first tap looks harmless; the dialog says what it does.
    act("-m openai:m --confirm", "no photos").says(&["(refused, since it may delete)"]);
    let episode = dir.episodes().remove(0);
    assert!(
        episode["steps"][0]["refusal"].is_null()
            && episode["steps"][1]["risk"] == "delete"
            && episode["success"] != true
    );
}

#[test]
fn a_solution_and_a_replay_without_steps_for_dialogs_accept_them() {
    let dir = TestDir::new();
    dir.write("page.html", PAGE);
    dir.write("suite.yaml", suite("[tap: Clean]"));
    dir.viva("phone check suite.yaml").exits(0);
    let episode = dir.episodes().remove(0);
    assert!(episode["success"] == true && episode.get("answers_dialogs").is_none());
    dir.viva("phone replay latest").exits(0);
}
