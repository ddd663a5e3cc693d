//! A benchmark as JSON, CSV, a table and a page.

use std::fmt::Write as _;

use serde::Serialize;

use super::json::{self, ValidationSummary};
use super::validation::Replay;
use crate::harness::{BASELINE_VERSION, Measurement, Timings};
use crate::manifest::{Choices, Manifest, Winner};
use crate::permutation::Values;

#[derive(Serialize)]
struct Row<'a> {
    #[serde(flatten)]
    measurement: &'a Measurement,
    values: Values<'a>,
}

#[derive(Serialize)]
pub(crate) struct Summary<'a> {
    version: u32,
    device: &'a str,
    software: bool,
    copy_gb_per_s: Option<f64>,
    regressions: usize,
    results: Vec<Row<'a>>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    winners: &'a [Winner],
    validation: ValidationSummary<'a>,
}

impl<'a> Summary<'a> {
    pub(crate) fn new(
        manifest: &'a Manifest,
        timings: &'a Timings,
        winners: &'a [Winner],
        replay: Replay,
    ) -> Self {
        let row = |measurement: &'a Measurement| {
            Some(Row { measurement, values: manifest.shader(&measurement.shader)?.values(measurement.id) })
        };
        Self {
            version: BASELINE_VERSION,
            device: &timings.report.device.name,
            software: timings.report.device.is_software,
            copy_gb_per_s: timings.copy_gb_per_s,
            regressions: timings.regressions(),
            results: timings.measurements.iter().filter_map(row).collect(),
            winners,
            validation: json::validation(manifest, &timings.report, replay),
        }
    }

    pub(crate) fn csv(&self) -> String {
        // A spreadsheet runs a cell that starts like a formula.
        let text = |text: &str| {
            format!(
                "\"{}{}\"",
                if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" },
                text.replace('"', "\"\"")
            )
        };
        let mut csv = String::from(
            "shader,id,values,case,median_ns,low_ns,high_ns,samples,bytes,gb_per_s,share_of_copy,pipeline_ns,registers,baseline_ns,regressed\r\n",
        );
        for Row { measurement: one, values } in &self.results {
            let time = one.estimate;
            let numbers = serde_json::json!([
                time.median_ns,
                time.low_ns,
                time.high_ns,
                time.samples,
                one.bytes,
                one.gb_per_s,
                one.share_of_copy,
                one.pipeline_ns,
                one.registers,
                one.baseline_ns,
                one.regressed
            ]);
            let numbers = numbers.to_string().replace("null", "");
            let _ = write!(
                csv,
                "{},{},{},{},{}\r\n",
                text(&one.shader),
                one.id,
                text(&values.to_string()),
                text(&one.case),
                numbers.trim_matches(['[', ']'])
            );
        }
        csv
    }

    /// With `<` escaped, no name can end the script that holds the data.
    pub(crate) fn html(&self) -> String {
        include_str!("bench.html")
            .replace("DATA_GOES_HERE", &serde_json::json!(self).to_string().replace('<', r"\u003c"))
    }

    pub(crate) fn table(&self) -> String {
        let software =
            if self.software { " (a software device: its times say little about a GPU)" } else { "" };
        let copy =
            self.copy_gb_per_s.map_or_else(String::new, |copy| format!(", which copies at {copy:.0} GB/s"));
        let mut table = format!("{}{software}{copy}\n", self.device);
        if self.winners.is_empty() {
            table += "    median        ±      GB/s  of copy  registers  baseline  case\n";
            self.results.iter().for_each(|row| table += &row.line());
        }
        for Winner { shader, values, tuning, ties, speedup } in self.winners {
            let spell = |choices: &Choices| {
                choices.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ")
            };
            let speedup =
                speedup.map_or_else(String::new, |speedup| format!(", {speedup:.2}× the default's speed"));
            let _ = writeln!(
                table,
                "{}: {}{speedup}",
                format!("{shader} {}", spell(values)).trim_end(),
                spell(tuning)
            );
            ties.iter().for_each(|tie| _ = writeln!(table, "    ties with {}", spell(tie)));
        }
        table
    }
}

impl Row<'_> {
    fn line(&self) -> String {
        let one = self.measurement;
        let cell = |value: Option<f64>, spell: fn(f64) -> String| value.map_or_else(|| "-".into(), spell);
        let (divisor, unit) = if one.estimate.median_ns < 1e6 { (1e3, "µs") } else { (1e6, "ms") };
        format!(
            "{:7.2} {unit}  {:6.1}%  {:>8}  {:>7}  {:>9}  {:>8}  {} [{}]{}\n",
            one.estimate.median_ns / divisor,
            one.estimate.spread() * 100.0,
            cell(one.gb_per_s, |speed| format!("{speed:.1}")),
            cell(one.share_of_copy, |share| format!("{:.0}%", share * 100.0)),
            cell(one.registers.map(|count| count as f64), |count| count.to_string()),
            cell(one.baseline_ns.map(|before| one.estimate.median_ns / before - 1.0), |change| format!(
                "{:+.1}%",
                change * 100.0
            )),
            format!("{} {}", one.shader, self.values).trim_end(),
            one.case,
            if one.regressed { "  REGRESSED" } else { "" },
        )
    }
}
