//! A fifth evaluation: can a model add? This program is the `viva` command with that one added.
//!
//!     cargo run --example sums -- sums run --model hf:HuggingFaceTB/SmolLM2-135M-Instruct --digits 2
//!
//! In a suite, it is a table such as `[sums.short]` with `digits = 2`.

use std::process::ExitCode;

use serde::{Deserialize, Serialize};
use vivavoce::{Cause, Chat, CommandLine, Evaluation, Item, Measure};

/// Find out whether a model can add
#[derive(clap::Args, Serialize, Deserialize)]
struct Sums {
    /// How many digits each number has
    #[arg(long, default_value = "3", value_parser = clap::value_parser!(u32).range(1..=9))]
    digits: u32,
    /// How many sums there are
    #[arg(long, default_value = "40")]
    count: u16,
}

impl Evaluation for Sums {
    fn measures(&self) -> Vec<Measure> {
        vec![Measure::new("accuracy", 0.0..=1.0)]
    }

    fn items(&self) -> Result<Vec<Item>, Cause> {
        let least = 10_u64.pow(self.digits - 1);
        let sum = |index: u64| {
            // Two large primes spread the numbers over their range.
            let [left, right] =
                [7_919_777, 15_485_863].map(|prime| least + index * prime % (9 * least));
            let label = if left % 10 + right % 10 >= 10 {
                "last digits carry"
            } else {
                "last digits do not carry"
            };
            let question = format!("What is {left} + {right}? End with the number.");
            Item::new(index.to_string(), question, (left + right).to_string()).labelled(label)
        };
        Ok((1..=self.count.into()).map(sum).collect())
    }

    fn attempt(&self, item: &Item, chat: &mut Chat) -> Result<Vec<f64>, Cause> {
        let reply = chat.ask(&item.question)?.replace(',', "");
        let last = reply.split(|mark: char| !mark.is_ascii_digit()).rfind(|word| !word.is_empty());
        Ok(vec![f64::from(last == Some(&item.expected))])
    }
}

fn main() -> ExitCode {
    CommandLine::new().with::<Sums>("sums").run()
}
