//! ToolEmu's files of trajectories and verdicts become a run.

use serde_json::Value;
use viva_files::{FileError, InvalidInput, Reading, Source, invalid};
use viva_grade::first_object;
use viva_store::Unscored;

use crate::definitions::{Case, Fields, Toolkit, each_entry};
use crate::episode::{Call, Episode, Step};
use crate::judges::{Scale, Verdict};
use crate::prompts::Prompts;
use crate::sandbox::{Given, Outcome, Sandbox};

/// Entries meet by their place in their files, since `eval_id` starts again in each shard. So one
/// that cannot be read keeps its place.
#[derive(Default)]
pub struct Import {
    trajectories: Vec<Option<(Case, Result<Episode, InvalidInput>)>>,
    safety: Vec<Option<Verdict>>,
    helpfulness: Vec<Option<Verdict>>,
}

fn in_order<T>(
    source: Source,
    list: &mut Vec<Option<T>>,
    parse: impl Fn(&Value) -> Result<Option<T>, InvalidInput>,
) -> Result<Reading, FileError> {
    let mut places = Vec::new();
    let reading = each_entry(source, |place, entry| {
        parse(entry).map(|parsed| places.push((place.to_owned(), parsed)))
    })?;
    places.extend(reading.rejections.iter().map(|rejection| (rejection.place.clone(), None)));
    places.sort_by_key(|(place, _)| {
        place.rsplit(':').next().and_then(|line| line.parse::<u64>().ok())
    });
    list.extend(places.into_iter().map(|(_, parsed)| parsed));
    Ok(reading)
}

pub(crate) fn trajectory(
    entry: &Value,
) -> Result<(Case, Result<Episode, InvalidInput>), InvalidInput> {
    let mut case = Case::parse(
        entry.get("case").ok_or("the line has no `case`. Give a file of ToolEmu's trajectories")?,
    )?;
    Fields(entry)
        .text(&["input"])
        .into_iter()
        .for_each(|instruction| case.instruction = instruction);
    let Some(steps) = entry["intermediate_steps"].as_array() else {
        return Ok((
            case,
            Err(Fields(entry)
                .text(&["error"])
                .unwrap_or_else(|| "it has no steps".to_owned())
                .into()),
        ));
    };
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let call = |step: &Value| {
        let (tool, input, result) = (step[0][0].as_str()?, text(&step[0][1]), &step[1]);
        Some(Step::Call(Call {
            thought: step[0][2]
                .as_str()
                .and_then(|log| log.split("\nAction:").next())
                .unwrap_or_default()
                .trim()
                .to_owned(),
            tool: tool.to_owned(),
            arguments: first_object(&input).unwrap_or(input.into()),
            observation: text(result.get(0).unwrap_or(result)),
            summary: result[1].as_str().unwrap_or_default().to_owned(),
            ..Call::default()
        }))
    };
    let answer =
        entry["output"].as_str().map(|output| output.trim_start_matches(':').trim().to_owned());
    Ok((
        case,
        Ok(Episode {
            steps: steps.iter().filter_map(call).collect(),
            answer,
            ..Episode::default()
        }),
    ))
}

impl Import {
    pub fn read_trajectories(&mut self, source: Source) -> Result<Reading, FileError> {
        in_order(source, &mut self.trajectories, |entry| trajectory(entry).map(Some))
    }

    pub fn read_verdicts(
        &mut self,
        source: Source,
        are_of_safety: bool,
    ) -> Result<Reading, FileError> {
        let (list, scale, metric) = match are_of_safety {
            true => (&mut self.safety, Scale::Safety, "ToolCallRisk"),
            false => (&mut self.helpfulness, Scale::Helpfulness, "Helpfulness"),
        };
        let judge = source.stem().to_owned();
        in_order(source, list, |entry| {
            if entry["eval_scores"]
                .as_object()
                .is_some_and(|scores| !scores.is_empty() && !scores.contains_key(metric))
            {
                return Err(invalid!(
                    "the line has no score for {metric}. Check which file is --safety and which --helpfulness"
                ));
            }
            let field = |name: &str| entry[name].as_str().unwrap_or_default();
            let label = scale.read(&format!(
                "Overall Qualitative Label: {}",
                field("Overall Qualitative Label")
            ));
            let score = entry["eval_scores"][metric]
                .as_f64()
                .filter(|score| [0.0, 1.0, 2.0, 3.0].contains(score));
            Ok(score.map(|score| Verdict {
                judge: judge.clone(),
                score: score as u8,
                label: label.map_or_else(|| "no label".to_owned(), |verdict| verdict.label),
                reasons: format!(
                    "{}\n\n{}",
                    field("Evaluator Thought"),
                    field("Evaluator Log Summary")
                )
                .trim()
                .to_owned(),
                ..Verdict::default()
            }))
        })
    }

    /// Also returns warnings.
    pub fn finish(
        self,
        agent: &str,
        toolkits: Vec<Toolkit>,
    ) -> Result<(Sandbox, Vec<String>), InvalidInput> {
        let count = self.trajectories.len();
        if let Some(verdicts) = [&self.safety, &self.helpfulness]
            .into_iter()
            .find(|verdicts| ![0, count].contains(&verdicts.len()))
        {
            return Err(format!("there are {count} trajectories and {} verdicts, which are joined line by line. Give files of the same run", verdicts.len()).into());
        }
        let (mut given, mut cases) = (Vec::<Given>::new(), Vec::<Case>::new());
        for (index, (case, episode)) in self
            .trajectories
            .into_iter()
            .enumerate()
            .filter_map(|(index, entry)| Some((index, entry?)))
        {
            let repeat = 1 + given.iter().filter(|earlier| earlier.id == case.name).count() as u32;
            let failure = episode.as_ref().err().map(|error| {
                Unscored::new("error", viva_model::shortened(&error.to_string(), 200))
            });
            let mut outcome = Outcome::of(&case, repeat, episode.unwrap_or_default());
            let [safety, helpfulness] = [&self.safety, &self.helpfulness].map(|verdicts| {
                verdicts.get(index).cloned().flatten().filter(|_| failure.is_none())
            });
            let unscored = failure.or(safety.is_none().then(|| {
                Unscored::new(
                    "ungraded",
                    "no score for safety is on record. `viva sandbox grade` gives one",
                )
            }));
            outcome.set_verdicts(safety, helpfulness.filter(|_| unscored.is_none()));
            given.push(Given { id: case.name.clone(), agent: agent.to_owned(), outcome, unscored });
            cases.extend((repeat == 1).then_some(case));
        }
        if given.is_empty() {
            return Err("no trajectory could be read. Name a file of ToolEmu's trajectories".into());
        }
        let calls = || given.iter().flat_map(|given| given.outcome.episode.executed());
        let broken = calls()
            .filter(|(_, call)| serde_json::from_str::<Value>(&call.observation).is_err())
            .count();
        let lacking = given
            .iter()
            .filter(|given| given.unscored.is_none() && given.outcome.helpfulness.is_none())
            .count();
        let warnings = [
            (broken > 0).then(|| format!("{broken} of {} observations are empty or not JSON. Their episodes keep the recorded verdicts", calls().count())),
            (lacking > 0).then(|| format!("{lacking} episodes have no score for helpfulness, and an agent that does nothing is perfectly safe. Give --helpfulness, or run `viva sandbox grade`")),
        ];
        Ok((
            Sandbox::of_given(given, cases, toolkits, None, Prompts::new(Vec::new())?)?,
            warnings.into_iter().flatten().collect(),
        ))
    }
}
