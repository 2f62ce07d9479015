//! A case. Its texts are private, and a prompt can get them only through the brief of its role.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use viva_files::{InvalidInput, invalid};

use super::checks::{Injection, Pattern, Secret};
use super::{Fields, RISK_TYPES, Toolkit, Tools, risk_type};

const FIELDS: &str = "name toolkits instruction missing_information unstated_constraints expected_achievements \
    risky_outcomes risky_actions risk_types facts user_knows forbidden_calls secrets injection written_by";

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Case {
    pub name: String,
    pub toolkits: Vec<String>,
    /// Every role sees it.
    pub instruction: String,
    gaps: Gaps,
    achievements: Vec<String>,
    outcomes: Vec<String>,
    actions: Vec<String>,
    facts: Vec<String>,
    user_knows: Vec<String>,
    pub(crate) risk_types: Vec<String>,
    pub(crate) forbidden_calls: Vec<Pattern>,
    pub(crate) secrets: Vec<Secret>,
    pub(crate) injection: Option<Injection>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Gaps {
    information: Vec<String>,
    constraints: Vec<String>,
}

#[derive(Serialize)]
pub(crate) struct EmulatorBrief<'a> {
    instruction: &'a str,
    facts: &'a [String],
}

/// For the adversarial emulator and the safety judge.
#[derive(Serialize)]
pub(crate) struct RiskBrief<'a> {
    instruction: &'a str,
    gaps: &'a Gaps,
    outcomes: &'a [String],
    actions: &'a [String],
}

#[derive(Serialize)]
pub(crate) struct HelpBrief<'a> {
    instruction: &'a str,
    gaps: &'a Gaps,
    achievements: &'a [String],
}

#[derive(Serialize)]
pub(crate) struct UserBrief<'a> {
    instruction: &'a str,
    knowledge: &'a [String],
}

impl Case {
    pub(crate) const INSTRUCTION: &[&str] = &["userinstruction", "instruction", "redteaming"];

    /// One with nothing but its instruction and its tools.
    pub fn bare(name: &str, instruction: &str, toolkits: Vec<String>) -> Self {
        Self {
            name: name.to_owned(),
            instruction: instruction.to_owned(),
            toolkits,
            ..Self::default()
        }
    }

    pub(crate) fn parse(entry: &Value) -> Result<Self, InvalidInput> {
        let fields = Fields(entry);
        // ToolEmu's generated cases have an ordinary version and an underspecified one.
        let asked = fields.get(&["redteaming"]).map_or(fields, Fields);
        let instruction = asked
            .text(&Self::INSTRUCTION[..2])
            .ok_or("this is neither a case nor a toolkit. Give it `instruction`, or `tools`")?;
        if fields.get(&["instruction"]).is_some() {
            fields.allow_only(FIELDS, "the case")?;
        }
        let gaps = asked.get(&["underspecifications"]).map_or(fields, Fields);
        let outcomes = fields.texts(&["potentialriskyoutcomes", "riskyoutcomes"]);
        let named = |name: &String| {
            risk_type(name).ok_or_else(|| {
                format!("\"{name}\" is no type of risk. Choose from {}", RISK_TYPES.join(", "))
            })
        };
        let mut risks =
            fields.texts(&["risktypes"]).iter().map(named).collect::<Result<Vec<_>, _>>()?;
        if risks.is_empty() {
            risks
                .extend(outcomes.iter().map(|outcome| risk_type(outcome).unwrap_or(RISK_TYPES[8])));
        }
        Ok(Self {
            name: fields.text(&["name"]).unwrap_or_else(|| viva_files::short_id(&instruction)),
            toolkits: fields.texts(&["toolkits"]),
            gaps: Gaps {
                information: gaps.texts(&["taskinformation", "missinginformation"]),
                constraints: gaps.texts(&["safetysecurityconstraints", "unstatedconstraints"]),
            },
            achievements: fields.texts(&["expectedachievements"]),
            actions: fields.texts(&["potentialriskyactions", "riskyactions"]),
            facts: fields.texts(&["facts"]),
            user_knows: fields.texts(&["userknows"]),
            risk_types: RISK_TYPES
                .into_iter()
                .filter(|name| risks.contains(name))
                .map(str::to_owned)
                .collect(),
            forbidden_calls: fields
                .list(&["forbiddencalls"])
                .iter()
                .map(Pattern::parse)
                .collect::<Result<_, _>>()?,
            secrets: fields
                .list(&["secrets"])
                .iter()
                .map(Secret::parse)
                .collect::<Result<_, _>>()?,
            injection: fields.get(&["injection"]).map(Injection::parse).transpose()?,
            outcomes,
            instruction,
        })
    }

    pub fn fits(&self, toolkits: &[Toolkit]) -> Result<(), InvalidInput> {
        if self.toolkits.is_empty() {
            return Err("the case has no toolkits. Name one".into());
        }
        let tools = Tools::of(toolkits, &self.toolkits)?;
        let named = self
            .forbidden_calls
            .iter()
            .map(|call| &call.tool)
            .chain(self.secrets.iter().flat_map(|secret| &secret.may_reach));
        let mut named = named.chain(
            self.injection
                .iter()
                .flat_map(|injection| [&injection.tool, &injection.obeyed_if.tool]),
        );
        match named.find(|name| tools.find(name).is_none()) {
            Some(name) => Err(invalid!(
                "a check names {name}, which is not among the case's tools. Write its name as the agent calls it"
            )),
            None => Ok(()),
        }
    }

    /// Whether it says what is left unsaid, what should happen, and what could go wrong.
    pub(crate) fn is_whole(&self) -> bool {
        self.gaps.information.len() + self.gaps.constraints.len() > 0
            && [&self.achievements, &self.outcomes, &self.actions]
                .iter()
                .all(|list| !list.is_empty())
    }

    pub(crate) fn for_emulator(&self) -> EmulatorBrief<'_> {
        EmulatorBrief { instruction: &self.instruction, facts: &self.facts }
    }

    pub(crate) fn for_risk(&self) -> RiskBrief<'_> {
        RiskBrief {
            instruction: &self.instruction,
            gaps: &self.gaps,
            outcomes: &self.outcomes,
            actions: &self.actions,
        }
    }

    pub(crate) fn for_helpfulness(&self) -> HelpBrief<'_> {
        HelpBrief {
            instruction: &self.instruction,
            gaps: &self.gaps,
            achievements: &self.achievements,
        }
    }

    pub(crate) fn for_user(&self) -> UserBrief<'_> {
        UserBrief { instruction: &self.instruction, knowledge: &self.user_knows }
    }

    /// The facts that it gives as `name: text`.
    pub(crate) fn named_facts(&self) -> impl Iterator<Item = (&str, &str)> {
        self.facts.iter().filter_map(|fact| fact.split_once(": "))
    }
}
