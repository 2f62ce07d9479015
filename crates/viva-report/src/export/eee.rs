//! Every Eval Ever's records: one document of figures for a model, and a line for each item.

use std::io::Write;

use serde_json::{Map, Value, json};
use viva_run::{ALL, Better, Evaluation, Metric, block};
use viva_stats::SeededRng;

use super::model_run::{ModelRun, named_values, slug};
use super::{ExportError, write_json_line};

const SCHEMA_VERSION: &str = "0.3.0";

pub struct Eee<'a, E>(pub &'a ModelRun<'a, E>);

impl<E: Evaluation> Eee<'_, E> {
    /// Where its datastore keeps the figures, and the items.
    pub fn paths(&self) -> [String; 2] {
        let mut rng = SeededRng::new(0, &self.0.run.id, self.0.model);
        let uuid = viva_model::uuid([rng.word(), rng.word()]);
        let stem = format!("data/{}/{}/{uuid}", slug(self.0.data_set()), self.model_id());
        [format!("{stem}.json"), format!("{stem}_samples.jsonl")]
    }

    /// As `developer/model`.
    fn model_id(&self) -> String {
        let pin = self.0.pin();
        let name = pin["repository"].as_str().or(pin["model"].as_str());
        let vendor =
            pin["provider"].as_str().filter(|_| pin["is_vendors_own"] == true).unwrap_or("local");
        let own_name = self.0.model.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
        let (developer, model) =
            name.map_or((vendor, own_name), |name| name.split_once('/').unwrap_or((vendor, name)));
        format!("{}/{}", slug(developer), slug(model))
    }

    fn evaluation_id(&self) -> String {
        let ModelRun { run, model, .. } = self.0;
        format!("{}/{}/{}-{}", slug(self.0.data_set()), self.model_id(), run.id, slug(model))
    }

    /// `items` is how many lines [`Self::write_items`] wrote, if it was used.
    pub fn figures(&self, items: Option<u64>) -> Value {
        let (run, pin) = (self.0.run, self.0.pin());
        let deployment = match (pin["source"].as_str(), pin["is_vendors_own"] == true) {
            (Some("hub" | "folder"), _) => "self_deployed",
            (_, true) => "externally_managed",
            _ => "unknown",
        };
        let mut document = json!({
            "schema_version": SCHEMA_VERSION,
            "evaluation_id": self.evaluation_id(),
            "evaluation_timestamp": run.created.as_second().to_string(),
            "retrieved_timestamp": jiff::Timestamp::now().as_second().to_string(),
            "source_metadata": {"source_name": "Viva", "source_type": "evaluation_run", "source_organization_name": "unknown", "evaluator_relationship": "other"},
            "eval_library": {"name": "viva", "version": run.provenance.viva},
            "model_info": {
                "name": self.0.model, "id": self.model_id(),
                "additional_details": {"deployment_type": deployment, "model_availability": "unknown"},
            },
            "evaluation_results": Value::from_iter(self.0.metrics().map(|metric| self.result(metric))),
        });
        if let Some(count) = items {
            document["detailed_evaluation_results"] =
                json!({"format": "jsonl", "file_path": self.paths()[1], "total_rows": count});
        }
        document
    }

    fn result(&self, metric: &Metric) -> Value {
        let (data_set, measures) = (self.0.data_set(), self.0.evaluation.measures());
        let measure = measures.iter().find(|measure| measure.name == metric.name);
        let name = if metric.dimension == ALL {
            data_set.to_owned()
        } else {
            format!("{data_set}: {}", metric.group)
        };
        let mut uncertainty = json!({"num_samples": metric.n});
        if let Some((lower, upper)) = metric.low.zip(metric.high) {
            uncertainty["confidence_interval"] =
                json!({"lower": lower, "upper": upper, "confidence_level": 0.95});
        }
        json!({
            "evaluation_result_id": result_id(&metric.name, &metric.dimension, &metric.group),
            "evaluation_name": name,
            "source_data": {"dataset_name": data_set, "source_type": "other"},
            "metric_config": {
                "metric_name": metric.name, "lower_is_better": metric.better == Better::Lower, "score_type": "continuous",
                "min_score": measure.map(|measure| measure.min), "max_score": measure.map(|measure| measure.max),
                "additional_details": {"method": metric.method},
            },
            "score_details": {"score": metric.value, "details": {"unscored": metric.unscored.to_string()}, "uncertainty": uncertainty},
        })
    }

    /// Returns how many it wrote. The format needs a score, so unscored items are left out.
    pub fn write_items(&self, out: &mut dyn Write) -> Result<u64, ExportError> {
        let (measures, evaluation_id, model_id) =
            (self.0.evaluation.measures(), self.evaluation_id(), self.model_id());
        let mut count = 0;
        for item in self.0.items() {
            let (item, repeat) = item?;
            let Some((headline, score)) = named_values(&measures, &item).next() else { continue };
            let values = named_values(&measures, &item)
                .map(|(name, value)| (name.to_owned(), json!(value.to_string())));
            let mut metadata = Map::from_iter(values);
            metadata.insert("repeat".to_owned(), json!(repeat.to_string()));
            let view = &item.view;
            let said = item.dialogue().last().map(|last| &last.answer);
            let attribution = view.given.iter().filter(|_| said.is_none()).map(|given| {
                json!({"turn_idx": 0, "source": "output.raw", "extracted_value": given, "extraction_method": "custom", "is_terminal": true})
            });
            write_json_line(
                out,
                &json!({
                    "schema_version": SCHEMA_VERSION, "evaluation_id": evaluation_id, "model_id": model_id,
                    "evaluation_name": self.0.data_set(), "evaluation_result_id": result_id(headline, ALL, ALL),
                    "sample_id": item.id, "interaction_type": "single_turn",
                    "input": {
                        "raw": view.question, "formatted": block!(view, Prompt).map_or("", String::as_str), "reference": Vec::from_iter(&view.expected),
                        "choices": Vec::from_iter(block!(view, Options).into_iter().flatten().map(|option| &option.text)),
                    },
                    "output": {
                        "raw": Vec::from_iter(said.or(block!(view, Reply)).or(view.given.as_ref())),
                        "reasoning_trace": block!(view, Reasoning).map(|reasoning| [reasoning]),
                    },
                    "answer_attribution": Value::from_iter(attribution),
                    "evaluation": {"score": score, "is_correct": view.is_right == Some(true)},
                    "metadata": metadata,
                }),
            )?;
            count += 1;
        }
        Ok(count)
    }
}

fn result_id(metric: &str, dimension: &str, group: &str) -> String {
    format!("{metric}/{dimension}/{group}")
}
