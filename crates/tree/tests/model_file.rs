//! Saving, loading, and files that have been damaged or forged.

mod common;
#[path = "model_file/fuzz.rs"]
mod fuzz;

use common::{CPU, Kind, Problem, random_params};
use fastrand::Rng;
use woodlot_tree::{Criterion, Error, Model, Params};

fn models() -> impl Iterator<Item = (Problem, Model)> {
    let mut random = Rng::with_seed(0);
    Kind::all().into_iter().map(move |kind| {
        let problem = Problem::random(&mut random, &kind, 25, 3);
        let mut params = random_params(&mut random, &kind, 3);
        if kind.outputs > 1 && kind.criterion != Criterion::AbsoluteError {
            params.categorical = vec![1, 2];
        }
        let model = problem.fit(&params, CPU);
        (problem, model)
    })
}

#[test]
fn a_model_comes_back_whole() {
    for (problem, mut model) in models() {
        model.metadata.feature_names = ["a", "é", "=1"].map(String::from).into();
        model.metadata.sections.insert("notes".into(), vec![0, 255]);
        model.metadata.columns = Some(serde_json::json!([{"text": ["a"]}, 0.1, null]));
        let bytes = model.to_bytes().unwrap();
        let loaded = Model::from_bytes(&bytes).unwrap();
        assert_eq!((loaded.params(), &loaded.metadata), (model.params(), &model.metadata));
        assert_eq!(loaded.fingerprint(), model.fingerprint());
        // As text, since a subset split's threshold is NaN.
        assert_eq!(format!("{:?}", loaded.tree_table(0)), format!("{:?}", model.tree_table(0)));
        assert_eq!(problem.predict(&loaded, CPU), problem.predict(&model, CPU));
        assert_eq!(loaded.to_bytes().unwrap(), bytes);
    }
}

#[test]
fn a_file_that_is_cut_short_altered_or_longer_is_refused() {
    let bytes = models().next().unwrap().1.to_bytes().unwrap();
    let refused = |bytes: &[u8]| matches!(Model::from_bytes(bytes), Err(Error::Format(_)));
    for at in 0..bytes.len() {
        let mut altered = bytes.clone();
        altered[at] ^= 1 << (at % 8);
        assert!(refused(&bytes[..at]) && refused(&altered), "at byte {at}");
    }
    assert!(refused(&[&bytes[..], &[0]].concat()));
}

#[test]
fn a_newer_format_asks_for_an_upgrade() {
    let mut bytes = models().next().unwrap().1.to_bytes().unwrap();
    bytes[8] = 3;
    let message = Model::from_bytes(&bytes).unwrap_err().to_string();
    assert!(message.contains("version 3") && message.contains("upgrade"), "{message}");
}

#[test]
#[cfg_attr(real_gpu, ignore)]
#[cfg(target_os = "linux")]
fn a_full_disk_or_a_kill_during_a_save_leaves_the_earlier_file() {
    use std::os::unix::process::ExitStatusExt;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.woodlot");
    std::fs::write(&path, "earlier").unwrap();
    let child = woodlot_emulator::isolated_output(&[("MODEL", path.to_str().unwrap())], || {
        // This process ends without dropping anything.
        std::fs::remove_dir_all(folder.path()).unwrap();
        let (model, path) = (models().next().unwrap().1, std::env::var("MODEL").unwrap());
        // A write past the limit fails as on a full disk or, if the signal is let through, kills.
        let save_within = |bytes: usize, on_signal| {
            let limit = |most| libc::rlimit { rlim_cur: most, rlim_max: 1 << 20 };
            // SAFETY: the calls read only their arguments.
            unsafe {
                libc::signal(libc::SIGXFSZ, on_signal);
                libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
                libc::setrlimit(libc::RLIMIT_FSIZE, &limit(bytes as libc::rlim_t));
            }
            model.save(&path)
        };
        let length = model.to_bytes().unwrap().len();
        for bytes in [0, 100, length - 1] {
            assert!(matches!(save_within(bytes, libc::SIG_IGN), Err(Error::File { .. })));
        }
        save_within(length / 2, libc::SIG_DFL).unwrap();
    });
    assert_eq!(child.status.signal(), Some(libc::SIGXFSZ), "{child:?}");
    assert_eq!(std::fs::read(&path).unwrap(), b"earlier");
    assert_eq!(folder.path().read_dir().unwrap().count(), 1, "a draft was left");
}

#[test]
#[cfg(target_os = "linux")]
fn a_model_loads_from_a_pipe() {
    use std::io::Write;
    use std::os::fd::AsRawFd;
    let model = models().next().unwrap().1;
    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(&model.to_bytes().unwrap()).unwrap();
    drop(writer);
    let loaded = Model::load(format!("/dev/fd/{}", reader.as_raw_fd())).unwrap();
    assert_eq!(loaded.fingerprint(), model.fingerprint());
    assert!(matches!(Model::load("/dev/zero"), Err(Error::Format(_))));
}

#[test]
fn saving_replaces_a_file_or_leaves_it_whole() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.woodlot");
    let [first, mut second] = [0, 50].map(|index| models().nth(index).unwrap().1);
    first.save(&path).unwrap();
    second.metadata.feature_names = vec!["one of three".into()];
    assert!(second.save(&path).is_err());
    assert_eq!(Model::load(&path).unwrap().fingerprint(), first.fingerprint());
    second.metadata.feature_names.clear();
    second.save(&path).unwrap();
    assert_eq!(Model::load(&path).unwrap().fingerprint(), second.fingerprint());
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);

    let missing = folder.path().join("nowhere").join("model.woodlot");
    for error in [first.save(&missing).unwrap_err(), Model::load(&missing).unwrap_err()] {
        assert!(error.to_string().contains("nowhere"), "{error}");
    }
    assert!(first.save(folder.path()).is_err());
}

#[test]
fn a_file_of_format_1_opens_and_the_same_fit_still_gives_its_model() {
    let cells: Vec<f32> = (0..90).map(|at| (at * at % 17) as f32).collect();
    let problem =
        Problem::new(3, cells, (0..30).map(|row| f64::from(row % 4 % 3)).collect::<Vec<_>>());
    let mut params = Params::random_forest(Criterion::Entropy, 3);
    params.min_samples_leaf = 2;
    let model = problem.fit(&params, CPU);
    let saved = Model::from_bytes(include_bytes!("data/format-1.model")).unwrap();
    assert_eq!(
        saved.fingerprint(),
        "e36f4310d00d0e57df44bf86f70a41679ed331e189e7ee87454692541f10d7d2"
    );
    assert_eq!(problem.predict(&saved, CPU)[..3], [0.9444444444444445, 0.0, 0.05555555555555555]);
    assert_eq!((model.params(), model.fingerprint()), (saved.params(), saved.fingerprint()));
}
