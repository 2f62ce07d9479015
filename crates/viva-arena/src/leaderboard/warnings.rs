//! What a reader must know before trusting a leaderboard.

use viva_stats::Ratings;

use super::Row;

const MOST_NAMED: usize = 8;

pub(super) fn listed(names: &[&str]) -> String {
    match names.split_at_checked(MOST_NAMED) {
        Some((named, rest)) if !rest.is_empty() => {
            format!("{} and {} more", named.join(", "), rest.len())
        }
        _ => names.join(", "),
    }
}

pub(super) fn of(
    models: &[&str],
    ratings: &Ratings,
    rows: &[Row],
    never_rated: &[&str],
) -> Vec<String> {
    let mut warnings = Vec::new();
    let groups = Vec::from_iter(rows.chunk_by(|left, right| left.group == right.group));
    if groups.len() > 1 {
        let names = |group: &&[Row]| {
            format!("({})", listed(&Vec::from_iter(group.iter().map(|row| &*row.model))))
        };
        let names = Vec::from_iter(groups.iter().map(names));
        warnings.push(format!(
            "the models form {} disconnected groups, which have never met: {}. Each group has its own \
             scale and ranks, and cannot be compared with another until they have battled",
            groups.len(),
            listed(&Vec::from_iter(names.iter().map(String::as_str)))
        ));
    }
    for (sets, state, bound) in
        [(&ratings.unbeaten, "unbeaten", "high"), (&ratings.winless, "winless", "low")]
    {
        let names = Vec::from_iter(sets.iter().flatten().map(|&player| models[player]));
        let verb = if names.len() == 1 { "is" } else { "are" };
        warnings.extend((!names.is_empty()).then(|| {
            format!(
                "{} {verb} {state} against the rest, so the votes set no limit to how {bound} a rating \
                 could be. A weak prior keeps the ratings finite; collect more votes",
                listed(&names)
            )
        }));
    }
    let mut folded = Vec::from_iter(
        models.iter().map(|name| (name.to_lowercase().replace(['-', '_', ' '], ""), name)),
    );
    folded.sort();
    let twins = folded.windows(2).filter(|pair| pair[0].0 == pair[1].0);
    warnings.extend(twins.map(|pair| {
        format!(
            "{} and {} are rated apart. If they are one model, spell it one way",
            pair[0].1, pair[1].1
        )
    }));
    warnings.extend(
        (!never_rated.is_empty()).then(|| format!("no battle of {} is rated", listed(never_rated))),
    );
    warnings
}
