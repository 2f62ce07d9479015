//! An `.eval` log for Inspect: a ZIP archive of JSON documents.

use std::io;
use std::io::Write;

use serde_json::{Map, Value, json};
use viva_run::{ALL, Evaluation, Measure, Metric, Shown, block};
use viva_store::Status;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::ExportError;
use super::model_run::{ModelRun, named_values};

pub fn write_inspect<E: Evaluation>(
    source: &ModelRun<'_, E>,
    out: &mut dyn Write,
) -> Result<(), ExportError> {
    let mut archive = ZipWriter::new_stream(out);
    let mut add = |name: &str, document: &Value| {
        archive.start_file(name, SimpleFileOptions::default()).map_err(io::Error::other)?;
        archive.write_all(document.to_string().as_bytes())
    };
    let measures = source.evaluation.measures();
    let (mut summaries, mut ids, mut epochs, mut scored) = (Vec::new(), Vec::new(), 1, 0);
    for item in source.items() {
        let (item, epoch) = item?;
        let mut sample = summary(&item, epoch, &measures);
        summaries.push(sample.clone());
        add_dialogue(&mut sample, &item, source.model, &source.pin()["preset"]["system"]);
        add(&format!("samples/{}_epoch_{epoch}.json", item.id), &sample)?;
        (epochs, scored) = (epochs.max(epoch), scored + u64::from(item.unscored.is_none()));
        ids.extend((epoch == 1).then_some(item.id));
    }
    let ModelRun { run, report, model, .. } = *source;
    let usage = report.usage.iter().filter(|usage| usage.model == model).filter_map(|usage| {
        let (input, output) = usage.input_tokens.zip(usage.output_tokens)?;
        Some((
            model.to_owned(),
            json!({"input_tokens": input, "output_tokens": output, "total_tokens": input + output}),
        ))
    });
    let scores = source.metrics().filter(|metric| metric.dimension == ALL).map(score);
    let header = json!({
        "version": 2,
        "status": if report.status == Status::Complete { "success" } else { "cancelled" },
        "eval": {
            "run_id": run.id, "created": run.created, "task": format!("viva_{}", run.kind),
            "task_args": run.provenance.settings, "tags": run.tags, "model": model,
            "dataset": {"name": source.data_set(), "samples": ids.len(), "sample_ids": ids},
            "config": {"epochs": epochs}, "packages": {"viva": run.provenance.viva},
            "metadata": {"warnings": report.warnings},
        },
        "plan": {"name": "plan", "steps": [], "config": {}},
        "results": {"total_samples": summaries.len(), "completed_samples": scored, "scores": Value::from_iter(scores)},
        "stats": {"started_at": run.created, "completed_at": "", "model_usage": Map::from_iter(usage)},
    });
    add("summaries.json", &summaries.into())?;
    add("header.json", &header)?;
    archive.finish().map_err(io::Error::other)?;
    Ok(())
}

fn score(metric: &Metric) -> Value {
    let figures = [("mean", metric.value), ("low", metric.low), ("high", metric.high)].into_iter();
    let figures = figures.filter_map(|(name, value)| {
        Some((name.to_owned(), json!({"name": name, "value": value?})))
    });
    json!({
        "name": metric.name, "scorer": metric.name, "scored_samples": metric.n, "unscored_samples": metric.unscored,
        "metrics": Map::from_iter(figures), "metadata": {"method": metric.method, "better": metric.better},
    })
}

fn summary(item: &Shown, epoch: u32, measures: &[Measure]) -> Value {
    let view = &item.view;
    let scores = named_values(measures, item)
        .map(|(name, value)| (name.to_owned(), json!({"value": value, "answer": view.given})));
    json!({
        "id": item.id, "epoch": epoch, "input": view.question, "target": view.expected.as_deref().unwrap_or_default(),
        "metadata": {"labels": view.labels}, "scores": Map::from_iter(scores), "completed": true,
        "error": item.unscored.as_ref().map(|cause| format!("{}: {}", cause.reason, cause.detail)),
    })
}

fn add_dialogue(sample: &mut Value, item: &Shown, model: &str, system: &Value) {
    let view = &item.view;
    if !sample["error"].is_null() {
        sample["error"] =
            json!({"message": sample["error"], "traceback": "", "traceback_ansi": ""});
    }
    sample.as_object_mut().map(|fields| fields.remove("completed"));
    sample["choices"] =
        block!(view, Options).into_iter().flatten().map(|option| &*option.text).collect();
    let message = |role: &str, text: &str| json!({"role": role, "content": text});
    let (earlier, prompt, said) = match item.dialogue() {
        [earlier @ .., last] => (earlier, &*last.prompt, Some(&last.answer)),
        [] => (
            &[][..],
            block!(view, Prompt).map_or("", String::as_str),
            block!(view, Reply).or(view.given.as_ref()),
        ),
    };
    let earlier = earlier
        .iter()
        .flat_map(|turn| [message("user", &turn.prompt), message("assistant", &turn.answer)]);
    let said = said.map(|text| message("assistant", text));
    // A prompt that was scored already holds its system prompt.
    let system = system
        .as_str()
        .filter(|_| block!(view, Reply).is_some())
        .map(|text| json!({"role": "system", "content": text}));
    sample["messages"] = system
        .into_iter()
        .chain(earlier)
        .chain([message("user", prompt)])
        .chain(said.clone())
        .collect();
    sample["output"] = json!({"model": model, "choices": Value::from_iter(said.map(|message| json!({"message": message})))});
}
