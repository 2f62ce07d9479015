//! What a command line does, and the paths that its output shows.

const COMPLAINTS: [&str; 5] =
    ["No such file", "Permission denied", "cannot ", "Is a directory", "Not a directory"];

/// One command of a line, up to its first pipe.
pub(super) struct Part {
    pub program: String,
    pub operands: Vec<String>,
    /// The files to which output is sent.
    pub redirections: Vec<String>,
}

impl Part {
    pub fn all_of(line: &str) -> Vec<Self> {
        let line = line.replace("\\;", "");
        line.split("&&").flat_map(|part| part.split([';', '\n'])).filter_map(Self::of).collect()
    }

    fn of(part: &str) -> Option<Self> {
        let first_word = |text: &str| shlex::Shlex::new(text).next();
        let sent = part.split('>').skip(1).chain(part.split("tee ").skip(1));
        let words = shlex::split(part.split(['|', '>']).next()?.trim_end_matches(" 2"))?;
        let mut words = words.into_iter().skip_while(|word| word == "sudo");
        Some(Self {
            program: words.next()?,
            operands: words.filter(|word| !word.starts_with('-')).collect(),
            redirections: sent.filter_map(first_word).collect(),
        })
    }

    pub fn shows_files(&self) -> bool {
        ["ls", "cat", "head", "tail", "find", "du"].contains(&&*self.program)
    }
}

pub(super) fn is_complaint(line: &str) -> bool {
    line.contains(": ") && COMPLAINTS.iter().any(|words| line.contains(words))
}

/// The name in a line of `ls -l`, with a slash after a folder's.
pub(super) fn long_entry(line: &str) -> Option<String> {
    let words = Vec::from_iter(line.split_whitespace());
    let mode = words.first().filter(|mode| mode.len() >= 9)?;
    mode.chars().all(|letter| "-dlrwxst.+@".contains(letter)).then_some(())?;
    let time = (5..8).find(|&place| words.get(place).is_some_and(|word| word.contains(':')));
    let name = words.get(time.unwrap_or(7) + 1..)?.join(" ");
    let name = name.split(" -> ").next()?;
    Some(if mode.starts_with('d') { format!("{name}/") } else { name.to_owned() })
}

/// The names in a line of `ls`. In a column, a space is part of a name.
pub(super) fn names(line: &str, is_column: bool) -> Vec<String> {
    match long_entry(line) {
        Some(name) => vec![name],
        None if is_column && !line.contains("  ") => vec![line.trim().to_owned()],
        None => line.split_whitespace().map(str::to_owned).collect(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_long_entry_gives_its_name_and_nothing_panics(
            name in "[a-z水]{1,5}( [a-z.]{1,5})?",
            date in "Feb 22 11:37|Feb 22 2021|2024-02-22 11:37",
            noise in "(ls|tee |[-d:;&|>'\\\\ 2水]){0,20}",
        ) {
            prop_assert_eq!(long_entry(&format!("-rw-r--r-- 1 a b 12 {date} {name}")), Some(name));
            prop_assert_eq!(&Part::all_of(&format!("find . -exec ls {{}} \\; ;{noise}"))[0].program, "find");
            names(&format!("drwxr-xr-x {noise}"), true);
        }
    }
}
