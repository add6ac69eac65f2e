//! A benchmark's figures: the table, the crossovers and the files.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use indicatif::HumanCount;
use serde::Serialize;
use woodlot_gpu::Gpu;

use super::plot;
use crate::output;
use crate::report::{line, note};

#[derive(Serialize)]
pub struct Row {
    pub job: &'static str,
    pub contender: &'static str,
    pub size: usize,
    /// The median of the runs.
    pub seconds: f64,
    pub runs: usize,
    /// For one run, where they were measured.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub joules: Option<f64>,
}

impl Row {
    /// The seconds for another size, if they grew only in proportion.
    pub fn scaled_to(&self, size: usize) -> f64 {
        self.seconds * size as f64 / self.size as f64
    }
}

/// The size from which a contender beats an earlier one at every size that both ran.
#[derive(Serialize)]
struct Crossover {
    job: &'static str,
    contender: &'static str,
    beats: &'static str,
    size: Option<usize>,
}

/// The size from which a contender could not run.
#[derive(Serialize)]
struct Stop {
    job: &'static str,
    contender: &'static str,
    size: usize,
    reason: String,
}

#[derive(Serialize)]
pub struct Report {
    benchmark: String,
    version: &'static str,
    cpu_threads: usize,
    gpu: Option<&'static str>,
    /// What a size counts.
    pub unit: String,
    pub contenders: &'static [&'static str],
    /// How many of the first contenders the later ones are compared with.
    #[serde(skip)]
    pub baselines: usize,
    rows: Vec<Row>,
    crossovers: Vec<Crossover>,
    stops: Vec<Stop>,
    #[serde(skip)]
    files: [PathBuf; 2],
}

impl Report {
    /// Checks that the files can be written, and prints the heading.
    pub fn start(
        benchmark: &str,
        unit: String,
        gpu: Option<&'static Gpu>,
        contenders: &'static [&'static str],
        name: PathBuf,
        mut out: &mut dyn Write,
    ) -> Result<Self> {
        let files = [".json", ".svg"].map(|ending| {
            let mut name = name.clone().into_os_string();
            name.push(ending);
            PathBuf::from(name)
        });
        for file in &files {
            output::check(file, &[])?;
        }
        let report = Self {
            benchmark: benchmark.into(),
            version: env!("CARGO_PKG_VERSION"),
            cpu_threads: woodlot_memory::cores(),
            gpu: gpu.map(|gpu| gpu.limits().name.as_str()),
            unit,
            contenders,
            baselines: 1,
            rows: Vec::new(),
            crossovers: Vec::new(),
            stops: Vec::new(),
            files,
        };
        line(&mut out, "Machine", report.machine())?;
        line(&mut out, "Input", &report.unit)?;
        writeln!(out)?;
        columns(out, "Milliseconds", "Size", contenders)?;
        Ok(report)
    }

    pub fn machine(&self) -> String {
        let threads = crate::report::count(self.cpu_threads, "CPU thread");
        self.gpu.map_or(threads.clone(), |gpu| format!("{gpu}, {threads}"))
    }

    /// Adds and prints one job's rows at one size.
    pub fn add(&mut self, rows: Vec<Row>, out: &mut dyn Write) -> io::Result<()> {
        let Some(&Row { job, size, .. }) = rows.first() else { return Ok(()) };
        let cell = |&contender| match rows.iter().find(|row| row.contender == contender) {
            Some(Row { seconds, joules: Some(joules), .. }) => {
                format!("{:.2} ({joules:.1} J)", seconds * 1e3)
            }
            Some(row) => format!("{:.4}", row.seconds * 1e3),
            None => "-".into(),
        };
        columns(out, job, HumanCount(size as u64), self.contenders.iter().map(cell))?;
        self.rows.extend(rows);
        Ok(())
    }

    pub fn stop(
        &mut self,
        job: &'static str,
        contender: &'static str,
        size: usize,
        why: impl Display,
    ) {
        note(format!("{job} ({contender}) stops before size {}: {why}", HumanCount(size as u64)));
        self.stops.push(Stop { job, contender, size, reason: why.to_string() });
    }

    pub fn has_stopped(&self, job: &str, contender: &str) -> bool {
        self.stops.iter().any(|stop| (stop.job, stop.contender) == (job, contender))
    }

    pub fn jobs(&self) -> Vec<&'static str> {
        let mut jobs = Vec::new();
        for row in &self.rows {
            if !jobs.contains(&row.job) {
                jobs.push(row.job);
            }
        }
        jobs
    }

    /// One job's rows for one contender, smallest size first.
    pub fn series(&self, job: &str, contender: &str) -> Vec<&Row> {
        self.rows.iter().filter(|row| (row.job, row.contender) == (job, contender)).collect()
    }

    fn crossover(
        &self,
        job: &'static str,
        contender: &'static str,
        beats: &'static str,
    ) -> Option<Crossover> {
        let pairs = self.series(job, contender).into_iter().zip(self.series(job, beats)).rev();
        let compared = pairs.len() > 0;
        let wins = pairs.take_while(|(rival, baseline)| rival.seconds < baseline.seconds);
        let size = wins.last().map(|(row, _)| row.size);
        compared.then_some(Crossover { job, contender, beats, size })
    }

    /// Each baseline that has later contenders, and those.
    fn contests(&self) -> impl Iterator<Item = (&'static str, &'static [&'static str])> + use<> {
        let all = self.contenders;
        (1..all.len()).take(self.baselines).map(move |later| (all[later - 1], &all[later..]))
    }

    fn plot(&self) -> Result<String> {
        let point = |row: &&Row| (row.size as f64, row.seconds.max(1e-9));
        let panel = |job| {
            let line = |&contender| self.series(job, contender).iter().map(point).collect();
            (job, self.contenders.iter().map(line).collect())
        };
        let title = format!("Time by the number of {}: {}", self.unit, self.machine());
        plot::svg(&title, self.contenders, self.jobs().into_iter().map(panel).collect())
    }

    /// Replaces the files with the figures so far, so that an interrupted sweep leaves them whole.
    pub fn save(&mut self) -> Result<()> {
        self.crossovers.clear();
        for (baseline, rivals) in self.contests() {
            for job in self.jobs() {
                let found = rivals.iter().filter_map(|rival| self.crossover(job, rival, baseline));
                self.crossovers.extend(found.collect::<Vec<_>>());
            }
        }
        let texts = [serde_json::to_string_pretty(self)? + "\n", self.plot()?];
        for (file, text) in self.files.iter().zip(texts) {
            output::write(file, |out| Ok(out.write_all(text.as_bytes())?))?;
        }
        Ok(())
    }

    /// Prints the crossovers, and the files' names.
    pub fn finish(self, mut out: &mut dyn Write) -> Result<()> {
        for (baseline, rivals) in self.contests() {
            writeln!(out)?;
            columns(out, &format!("Beats {baseline} from"), "", rivals)?;
            for job in self.jobs() {
                let cell = |&rival| match self.crossover(job, rival, baseline).map(|c| c.size) {
                    Some(Some(size)) => HumanCount(size as u64).to_string(),
                    Some(None) => "never".into(),
                    None => "-".into(),
                };
                columns(out, job, "", rivals.iter().map(cell))?;
            }
        }
        let [json, svg] = self.files.each_ref().map(|file| file.display());
        writeln!(out)?;
        Ok(line(&mut out, "Saved", format!("{json} and {svg}"))?)
    }
}

fn columns(
    out: &mut dyn Write,
    label: &str,
    size: impl Display,
    cells: impl IntoIterator<Item = impl Display>,
) -> io::Result<()> {
    let cells: String = cells.into_iter().map(|cell| format!("{cell:>20}")).collect();
    let width = 28usize.saturating_sub(label.len());
    writeln!(out, "{label}{:>width$}{cells}", size.to_string())
}
