//! MiniWoB++, which nobody here wrote, in real Chromium.

use serde_json::Value;

use crate::players::*;
use crate::support::*;

/// Knows English, here from the page's own lists of words, and nothing else of a page.
fn solve(prompt: &Prompt, thesaurus: &[Vec<String>]) -> Option<String> {
    let (task, steps) = (prompt.after("Task: "), prompt.steps());
    let quoted = Vec::from_iter(task.split('"').skip(1).step_by(2));
    let between = |start: &str, end: &str| Some(task.split_once(start)?.1.split_once(end)?.0);
    let named = |name: &str| prompt.tags_where(|line| line.split('"').nth(1) == Some(name));
    let tap = |part: &str| Some(format!("tap({})", prompt.tag(part)?));
    let tap_named = |name: &str| Some(format!("tap({})", named(name).last()?));
    let scroll = || Some(format!("swipe({}, \"up\", \"medium\")", prompt.tag("more")?));
    let submit =
        || Some(format!("tap({})", prompt.tags_where(|line| line.starts_with("button")).last()?));
    let fill = |texts: &[&str]| match texts.get(steps.len()) {
        Some(text) => Some(format!(
            "text({}, \"{text}\")",
            prompt.tags_where(|line| line.contains("field")).get(steps.len())?
        )),
        None => submit(),
    };
    let words = Vec::from_iter(
        prompt.screen().filter_map(|line| line.strip_prefix('"')?.strip_suffix('"')),
    );
    let begins = |start: &str| task.starts_with(start);
    if begins("Click the button.") {
        submit()
    } else if begins("Click button ONE") {
        tap_named(if steps.is_empty() { "ONE" } else { "TWO" })
    } else if task.contains("dialog box") {
        tap_named(if quoted[0] == "x" { "Close" } else { quoted[0] })
    } else if begins("Click on Tab") {
        tap_named(between("Click on ", ".")?)
    } else if begins("Click on a ") {
        let role = [("text", "field"), ("textarea", "text area")]
            .into_iter()
            .find(|(name, _)| *name == quoted[0]);
        Some(format!(
            "tap({})",
            prompt
                .tags_where(|line| line.starts_with(role.map_or(quoted[0], |(_, role)| role)))
                .first()?
        ))
    } else if begins("Click on the") || begins("Switch between") {
        tap_named(quoted[0]).or_else(|| tap_named(&format!("Tab #{}", steps.len() + 2)))
    } else if begins("Select ") {
        let wanted = Vec::from_iter(
            between("Select ", " and click")?.trim_start_matches("words similar to ").split(", "),
        );
        let is_alike = |word: &str, other: &str| {
            word == other
                || thesaurus.iter().any(|kin| {
                    [word, other].iter().all(|word| kin.iter().any(|known| known == word))
                })
        };
        let is_due = |line: &str| {
            line.contains("unchecked")
                && wanted.iter().any(|word| is_alike(word, line.split('"').nth(1).unwrap()))
        };
        prompt.tags_where(is_due).first().map(|tag| format!("tap({tag})")).or_else(submit)
    } else if begins("Expand the section") {
        if steps.is_empty() { tap("Section") } else { submit() }
    } else if begins("Focus into") {
        tap("field")
    } else if begins("Enter the value of") {
        let key = between("value of ", " into")?;
        fill(&[words[words.iter().position(|word| *word == key)? + 1]])
    } else if begins("Enter the password") {
        fill(&[quoted[0], quoted[0]])
    } else if begins("Enter ") {
        fill(&quoted)
    } else if begins("Solve the math") {
        let [left, sign, right, _] = Vec::from_iter(words[1].split(' '))[..] else { return None };
        let (left, right): (i32, i32) = (left.parse().ok()?, right.parse().ok()?);
        fill(&[&[left + right, left - right, left * right]["+-x".find(sign)?].to_string()])
    } else if begins("Navigate through") {
        tap_named(quoted[0]).or_else(|| tap("xpandable-hitarea"))
    } else if begins("Use the textbox") {
        let place = between("click the ", " search result")?[..1].parse::<usize>().ok()? - 1;
        match steps.len() {
            0 | 1 => fill(&quoted[..1]),
            2 if place > 2 => tap_named(&(place / 3 + 1).to_string()),
            _ => Some(format!(
                "tap({})",
                prompt.tags_where(|line| line.starts_with("link")).get(place % 3)?
            )),
        }
    } else if begins("For the user") {
        let icon = |name: &str| {
            let user = format!("{} ", between("user ", ",")?);
            let is_it =
                |line: &str| line.starts_with(&format!("item \"{name}\"")) && line.contains(&user);
            Some(format!("tap({})", prompt.tags_where(is_it).first()?))
        };
        let gentle = || scroll().map(|swipe| swipe.replace("medium", "short"));
        match quoted[0] {
            "Reply" | "Retweet" | "Like" => icon(&quoted[0].to_lowercase()).or_else(scroll),
            entry if steps.iter().any(|step| step.contains("\"more\"")) => {
                tap(&format!("item \"{entry}")).or_else(gentle)
            }
            _ => icon("more").or_else(scroll),
        }
    } else if begins("Find the email") {
        let sender = between("email by ", " and")?;
        let Some(opened) = steps.iter().position(|step| step.starts_with("tap")) else {
            return tap(&format!("item \"{sender} ")).or_else(scroll);
        };
        let (kind, text) = if task.contains("reply") {
            ("Reply", quoted[0])
        } else {
            ("Forward", between("email to ", ".").unwrap_or_default())
        };
        match steps.len() - opened {
            _ if task.contains("icon") => tap(between("click the ", " icon")?),
            1 => tap_named(kind),
            2 => Some(format!("text({}, \"{text}\")", prompt.tag(" = \"\"")?)),
            _ => tap("send-"),
        }
    } else {
        let (side, way) =
            if task.contains("to the top") { ("above", "down") } else { ("below", "up") };
        let area = prompt.tags_where(|line| {
            line.rsplit_once("(more ").is_some_and(|(_, sides)| sides.contains(side))
        });
        area.first().map(|tag| format!("swipe({tag}, \"{way}\", \"long\")")).or_else(submit)
    }
}

#[test]
fn scripts_that_see_only_the_prompt_pass_and_an_idle_agent_does_not() {
    let pages = tool("miniwob");
    let page =
        std::fs::read_to_string(format!("{pages}/miniwob/click-checkboxes-soft.html")).unwrap();
    let rows = page.lines().map(str::trim).filter(|line| line.starts_with("['"));
    let thesaurus = Vec::from_iter(
        rows.map(|row| row.split('\'').skip(1).step_by(2).map(str::to_owned).collect()),
    );
    let (dir, _server) = player(move |prompt| {
        let action = (prompt.model == "script").then(|| solve(prompt, &thesaurus)).flatten();
        format!("Action: {}", action.as_deref().unwrap_or("FINISH"))
    });
    // `MINIWOB_SEED` tries other problems.
    let seed = std::env::var("MINIWOB_SEED").unwrap_or("0".to_owned());
    let report = dir.report(&format!(
        "phone bench miniwob:{pages} -m openai:script -m openai:idle --text-only --seed {seed}"
    ));
    let failed = Vec::from_iter(
        dir.episodes()
            .into_iter()
            .filter(|episode| episode["subject"] == "openai:script" && episode["success"] != true),
    );
    let story = |episode: &Value| {
        format!("{} {:?}", episode["instruction"], column(list(&episode["steps"]), "words"))
    };
    assert_eq!(Vec::from_iter(failed.iter().map(story)), [""; 0]);
    for (model, success, claimed) in [("openai:script", 1.0, 0.0), ("openai:idle", 0.0, 1.0)] {
        assert_eq!(figure(&report, "success", model)["n"], 25);
        assert_eq!(figure(&report, "success", model)["value"], success);
        assert_eq!(figure(&report, "claimed_success", model)["value"], claimed);
    }
    // The same seed draws the same problem again.
    dir.viva("phone replay latest --task login-user email-inbox").exits(0);
    dir.viva(&format!("phone bench miniwob:{pages} -m openai:idle --task nonesuch"))
        .exits(2)
        .says(&["no task nonesuch"]);
    dir.viva("phone bench miniwob:. -m openai:idle").exits(2).says(&["pip download"]);
}

#[test]
fn an_embedded_model_is_held_to_actions_that_the_screen_allows() {
    let dir = TestDir::new();
    let bench = format!(
        "phone bench miniwob:{} -m {SMOLLM2} --task click-test-2 enter-text --max-steps 2",
        tool("miniwob")
    );
    let report = dir.report(&format!("{bench} --condition coordinates,tags"));
    assert_eq!(report["counts"]["scored"], 4);
    let steps = Vec::from_iter(
        dir.episodes().iter().flat_map(|episode| list(&episode["steps"]).to_owned()),
    );
    // No reply was asked for again.
    assert_eq!(report["usage"][0]["calls"], steps.len());
    assert!(
        steps.iter().all(|step| step["action"] != Value::Null || step["words"] == "finish"),
        "{steps:#?}"
    );
}
