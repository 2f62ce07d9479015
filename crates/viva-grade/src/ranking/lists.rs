//! Rankings that take a line for each option: lists, columns of numbers and tables.

use super::candidate::{Candidate, Standing, is_against, label_of};
use super::options::{Options, distinct};
use crate::plain::plain_words;

pattern!(
    NUMBERED,
    r"^(?:[-•+]\s*)?(?:option|rank)?\s*#?([0-9]+)(?:st|nd|rd|th)?(?: place| choice)?\s*(?:[.):]\s|-\s)\s*(.+)$"
);
pattern!(BULLETED, r"^(?:[-•+·]\s*(.+)|((?:option ?)?[0-9]+)[,.]?)$");
pattern!(NAMED_OPTION, r"^(?:option\s*|选项\s*|[#(\[])?([0-9]+)(?:[.)\],]?$|[.):\]]?\s)");
pattern!(SEVERAL_NUMBERS, r"^[0-9]+(?:[ ,>]+[0-9]+)+\.?$");
pattern!(RANK_COLUMN, r"rank|place|position|order|puesto|rang|platz|排名|名次|排序");
pattern!(OPTION_COLUMN, r"option|choice|answer|opción|选项|答案");
pattern!(LEADING_NUMBER, r"^\D{{0,8}}([0-9]+)");

pattern!(MARK, r"(?i)\*\*|[✅✓✔]|\[x\]|(?:[(-]|<-+) ?correct(?: answer)?\)?\s*$");

/// Where the reply repeats the options in their order and marks one, that one takes their place.
pub(super) fn marked_entry_as_answer(reply: &str, options: &Options) -> String {
    let option_of = |line: &&str| {
        let line = plain_words(&MARK.replace_all(line, "").replace("[ ]", ""));
        let [number, text] = NUMBERED.captures(&line)?.extract().1;
        options.by_text(text).filter(|&option| options.by_number(number) == Some(option))
    };
    let lines = Vec::from_iter(reply.lines());
    let is_repeated = |block: &[&str]| block.iter().map(option_of).eq((0..options.len()).map(Some));
    let Some(first) = lines.windows(options.len().max(1)).position(is_repeated) else {
        return reply.to_owned();
    };
    let end = first + options.len();
    match Vec::from_iter((first..end).filter(|&line| MARK.is_match(lines[line])))[..] {
        [only] => format!(
            "{}\nAnswer: {}\n{}",
            lines[..first].join("\n"),
            only - first + 1,
            lines[end..].join("\n")
        ),
        _ => reply.to_owned(),
    }
}

pub(super) struct List {
    ranking: Vec<usize>,
    has_remarks: bool,
}

impl List {
    pub fn candidate(self, heading: &str, start: usize, options: &Options) -> Candidate {
        let candidate = Candidate::new(&label_of(heading), self.ranking, start, options.len());
        // With remarks and no heading it may be the model's working, which any stated answer outranks.
        match self.has_remarks && heading.is_empty() {
            true => candidate.at_most(Standing::Implied),
            false => candidate,
        }
    }
}

/// How many of the first lines form a list or a table, and the ranking if it is one.
pub(super) fn leading(lines: &[(usize, &str)], options: &Options) -> (usize, Option<List>) {
    let lines = || lines.iter().map(|&(_, line)| line);
    let rows = Vec::from_iter(lines().take_while(|line| line.starts_with('|')));
    if !rows.is_empty() {
        return (rows.len(), table(&rows, options));
    }
    let numbered = lines().map_while(|line| NUMBERED.captures(line).map(|entry| entry.extract().1));
    let numbered = Vec::from_iter(numbered.map(|[number, rest]| (Some(number), rest)));
    let bulleted = lines().map_while(|line| {
        let entry = BULLETED.captures(line)?;
        Some((None, entry.get(1).or(entry.get(2))?.as_str()))
    });
    let entries = if numbered.is_empty() { bulleted.collect() } else { numbered };
    (entries.len(), Some(&entries).filter(|all| all.len() > 1).and_then(|all| list(all, options)))
}

/// The number before an entry may be the option's or its place in the ranking, so what follows the
/// number decides.
fn list(entries: &[(Option<&str>, &str)], options: &Options) -> Option<List> {
    let counts_places = (1..)
        .zip(entries)
        .all(|(place, (number, _))| number.is_none_or(|number| number.parse() == Ok(place)));
    let numbered = |number: &Option<&str>| options.by_number((*number)?);
    let is_exact = |(number, rest): &(Option<&str>, &str)| {
        options.by_text(rest).is_some_and(|option| numbered(number) == Some(option))
    };
    let meant = |entry @ (number, rest): &(Option<&str>, &str)| {
        let named =
            || options.by_number(&NAMED_OPTION.captures(rest).filter(|_| counts_places)?[1]);
        let by_own_number = || numbered(number).filter(|_| !counts_places);
        numbered(number)
            .filter(|_| is_exact(entry))
            .or_else(named)
            .or_else(|| options.quoted(rest))
            .or_else(by_own_number)
    };
    let has_remark = |(_, rest): &(Option<&str>, &str)| {
        let rest = options.without_texts(rest);
        options.by_text(&rest).is_none() && rest.trim_start_matches("option ").contains([' ', ':'])
    };
    // Without its first entry, a list says nothing of what is best.
    meant(&entries[0])?;
    let ranking = distinct(entries.iter().filter_map(meant));
    let has_remarks = entries.iter().any(has_remark);
    // A list that mostly names no option, goes through them in turn with remarks, or begins by
    // ruling one out, is the model's working and not its answer.
    let is_working = 2 * ranking.len() <= entries.len()
        || entries.iter().any(|(_, rest)| SEVERAL_NUMBERS.is_match(rest))
        || (has_remarks && ranking.is_sorted())
        || (has_remark(&entries[0]) && is_against(entries[0].1));
    (!is_working).then_some(List { ranking, has_remarks })
}

/// Only one whose header says which column is the place and which the option.
fn table(rows: &[&str], options: &Options) -> Option<List> {
    let rows = rows.iter().filter(|row| row.contains(char::is_alphanumeric));
    let mut rows = rows.map(|row| Vec::from_iter(row.trim_matches('|').split('|').map(str::trim)));
    let header = rows.next()?;
    let places = header.iter().position(|name| RANK_COLUMN.is_match(name))?;
    let named = (0..header.len())
        .find(|&column| column != places && OPTION_COLUMN.is_match(header[column]))?;
    let placed = |row: Vec<&str>| {
        let place: usize = LEADING_NUMBER.captures(row.get(places)?)?[1].parse().ok()?;
        let cell = row.get(named)?;
        let by_number = NAMED_OPTION.captures(cell).and_then(|found| options.by_number(&found[1]));
        Some((place, by_number.or_else(|| options.quoted(cell))?))
    };
    let mut placed = rows.map(placed).collect::<Option<Vec<_>>>()?;
    placed.sort_by_key(|&(place, _)| place);
    let has_one_best = placed.first()?.0 == 1 && placed.get(1).is_none_or(|second| second.0 > 1);
    let ranking = distinct(placed.into_iter().map(|(_, option)| option));
    has_one_best.then_some(List { ranking, has_remarks: false })
}
