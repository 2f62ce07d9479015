//! The public Rust items, beyond the examples in their documentation.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use vivavoce::{Cause, Chat, Evaluation, Item, Measure, Model, Request, Settings, Viva};

use crate::support::*;

/// Repeats what it is told, and cannot say 3 while it is down.
#[derive(Clone, Default)]
struct Echo {
    is_down: Arc<AtomicBool>,
    replies: Arc<AtomicUsize>,
}

impl Model for Echo {
    fn reply(&self, request: &Request) -> Result<String, Cause> {
        let said = &request.messages.last().unwrap().text;
        if said == "3" && self.is_down.load(SeqCst) {
            return Err("down".into());
        }
        self.replies.fetch_add(1, SeqCst);
        Ok(said.clone())
    }
}

/// Its last two items give a value out of range, and an error.
pub struct Counting;

impl Evaluation for Counting {
    fn measures(&self) -> Vec<Measure> {
        vec![Measure::new("number", 0.0..=7.0)]
    }

    fn items(&self) -> Result<Vec<Item>, Cause> {
        let item = |word| Item::new(word, word, "").labelled("Words");
        Ok("0 1 2 3 4 5 6 7 8 many".split(' ').map(item).collect())
    }

    fn attempt(&self, item: &Item, chat: &mut Chat) -> Result<Vec<f64>, Cause> {
        Ok(vec![chat.ask(&item.question)?.parse()?])
    }
}

pub fn count(dir: &TestDir, name: &str) {
    let viva = Viva::new(dir.path(".viva")).with_model("echo", Echo::default());
    let settings = Settings::new().model("echo").flag("name", name);
    viva.with_evaluation("counting", Counting).evaluate("counting", &settings).unwrap();
}

#[test]
fn a_programs_own_evaluation_is_resumed_and_then_read_by_the_binary() {
    let (dir, echo) = (TestDir::new(), Echo::default());
    let viva = Viva::new(dir.path(".viva"))
        .with_model("echo", echo.clone())
        .with_evaluation("counting", Counting);
    echo.is_down.store(true, SeqCst);
    let error =
        viva.evaluate("counting", &Settings::new().model("echo").flag("retries", 0)).unwrap_err();
    dir.viva("resume latest").exits(2).says(&["program"]);

    echo.is_down.store(false, SeqCst);
    let report = viva.resume(error.stopped_run().unwrap(), &Settings::new()).unwrap();
    assert_eq!((report.scored, report.unscored, echo.replies.load(SeqCst)), (8, 2, 10));
    assert_eq!(report.metric("number", "echo").unwrap().value, Some(3.5));
    assert_eq!(dir.report("show latest"), report.json().parse::<serde_json::Value>().unwrap());
    assert_eq!(dir.report("compare latest latest")["counts"]["scored"], 8);
    for format in ["jsonl", "csv", "html", "baseline"] {
        assert!(
            dir.viva(&format!("export latest --format {format}")).exits(0).stdout.contains("many")
        );
    }
}

#[test]
fn an_exam_gives_what_the_command_gives_even_inside_an_async_runtime() {
    let dir = TestDir::new();
    dir.write_bank(8);
    let (viva, settings) =
        (Viva::new(dir.path("own")), Settings::new().model(&tiny("qwen3")).flag("options", 4));
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let report = runtime.block_on(async { viva.exam(dir.path("bank.jsonl"), &settings) }).unwrap();
    let expected = dir.report("exam run bank.jsonl --options 4 -m @qwen3");
    assert_eq!(report.json().parse::<serde_json::Value>().unwrap()["metrics"], expected["metrics"]);

    let error = viva.exam("starter", &settings.flag("optoins", 4)).unwrap_err();
    assert!(error.stopped_run().is_none() && error.to_string().contains("optoins"), "{error}");
}
