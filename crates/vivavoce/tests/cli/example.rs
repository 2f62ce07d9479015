//! `examples/sums.rs` gains all that a built-in evaluation has.

use std::path::Path;

use crate::support::*;
use crate::vendors::*;

#[test]
fn one_line_gives_an_evaluation_a_command_suites_resuming_comparing_and_exports() {
    let (dir, _server) = OPENAI.dir(|request| {
        let numbers = prompt(request).split(|mark: char| !mark.is_ascii_digit());
        let sum: u64 = numbers.filter_map(|word| word.parse::<u64>().ok()).sum();
        OPENAI.reply(
            request,
            &saying(format!("It is {}.", sum + u64::from(request.body["model"] == "bad"))),
        )
    });
    // Cargo builds the examples with the tests.
    let program = Path::new(env!("CARGO_BIN_EXE_viva")).with_file_name("examples/sums");
    let sums = |arguments: &str| {
        Ran::from(
            dir.program(program.to_str().unwrap()).args(arguments.split(' ')).output().unwrap(),
        )
    };
    assert!(sums("--help").exits(0).stdout.contains("whether a model can add"));
    dir.write("viva.toml", "[models.'openai:good']\nprice = { call = 1.0 }");
    sums("sums run -m openai:good --digits 5 --count 12 --name good --max-cost 4").exits(3);
    dir.viva("resume good --max-cost 20").exits(2).says(&["another program"]);
    let report = sums("resume good --max-cost 20 --json").exits(0).json();
    assert!(
        figure(&report, "accuracy", "openai:good")["value"] == 1.0
            && report["counts"]["scored"] == 12
    );
    sums("sums run -m openai:bad --digits 5 --count 12 --name bad").exits(0);
    sums("compare good bad --fail-on-regression").exits(1).says(&["has regressed"]);
    assert!(sums("export good --format csv").exits(0).stdout.contains("What is "));
    let (_viewer, address) = dir.serve("view");
    assert!(crate::viewer::get(&address, &address, "/runs/good").contains("last digits carry"));

    let suite = |digits: u32| {
        format!(
            "models = ['openai:good', 'openai:bad']\n[sums.short]\ndigits = {digits}\n[[gates]]\nmetric = 'accuracy'\nmin = 0.9"
        )
    };
    dir.write("suite.toml", suite(2));
    assert_eq!(
        column(list(&sums("suite --json").exits(1).json()["gates"]), "verdict"),
        ["passed", "failed"]
    );
    dir.write("suite.toml", suite(99));
    sums("suite").exits(2).says(&["suite.toml, line 3"]);
}
