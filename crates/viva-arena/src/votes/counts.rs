//! Votes summed for each pair, as leaderbot keeps them: `X` holds pairs of indices into `models`,
//! and `Y` their wins, losses, ties and perhaps both-bad ties.

use std::sync::Arc;

use viva_files::{Cell, InvalidInput, Record, invalid};

use super::{Vote, Winner};

const WINNERS: [Winner; 4] = [Winner::First, Winner::Second, Winner::Tie, Winner::BothBad];
const MAX_COUNT: f64 = 1e12;

pub(super) fn is_counts(record: &Record) -> bool {
    ["models", "x", "y"].iter().all(|name| record.has(name))
}

pub(super) fn votes(record: &Record) -> Result<Vec<Vote>, InvalidInput> {
    let list = |name: &str| record.get(&[name]).map_or(&[][..], Cell::entries);
    let name = |cell: &Cell| cell.text().filter(|name| !name.is_empty()).map(Arc::<str>::from);
    let models = Vec::from_iter(list("models").iter().map(name));
    let (pairs, tallies) = (list("x"), list("y"));
    if pairs.len() != tallies.len() {
        return Err(invalid!(
            "X has {} pairs and Y has {} rows of counts. Give each pair one row",
            pairs.len(),
            tallies.len()
        ));
    }
    let wholes = |cell: &Cell| -> Option<Vec<u64>> {
        let is_whole = |number: &f64| number.fract() == 0.0 && (0.0..=MAX_COUNT).contains(number);
        cell.entries().iter().map(|cell| Some(cell.number().filter(is_whole)? as u64)).collect()
    };
    let model = |index: u64| models.get(index as usize)?.clone();
    let mut votes = Vec::new();
    for (index, (pair, tally)) in pairs.iter().zip(tallies).enumerate() {
        let pair = wholes(pair).and_then(|pair| match pair[..] {
            [first, second] if first != second => Some([model(first)?, model(second)?]),
            _ => None,
        });
        let pair = pair.ok_or_else(|| {
            format!("X[{index}] is not two different indices into models. Mend it")
        })?;
        let tally = wholes(tally).filter(|tally| (2..=4).contains(&tally.len()));
        let tally =
            tally.ok_or_else(|| format!("Y[{index}] is not two to four whole counts. Mend it"))?;
        let counted = WINNERS.into_iter().zip(tally).filter(|&(_, count)| count > 0);
        votes.extend(
            counted.map(|(winner, count)| Vote { count, ..Vote::new(pair.clone(), Ok(winner)) }),
        );
    }
    Ok(votes)
}
