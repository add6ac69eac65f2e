//! Saving, loading, and files that have been damaged or forged.

mod common;

use common::{CPU, Kind, Problem, on, random_params};
use fastrand::Rng;
use woodlot_tree::{Criterion, Error, Model, Params};

fn models() -> impl Iterator<Item = (Problem, Model)> {
    let mut random = Rng::with_seed(0);
    Kind::all().into_iter().map(move |kind| {
        let problem = Problem::random(&mut random, &kind, 25, 3);
        let model = problem.fit(&random_params(&mut random, &kind, 3), CPU);
        (problem, model)
    })
}

/// Makes the checksum right again, as a forger would.
fn reseal(bytes: &mut [u8]) {
    let (body, checksum) = bytes.split_at_mut(bytes.len() - 32);
    checksum.copy_from_slice(blake3::hash(body).as_bytes());
}

#[test]
fn a_model_comes_back_whole() {
    for (problem, mut model) in models() {
        model.metadata.feature_names = ["a", "é", "=1"].map(String::from).into();
        model.metadata.sections.insert("notes".into(), vec![0, 255]);
        let bytes = model.to_bytes().unwrap();
        let loaded = Model::from_bytes(&bytes).unwrap();
        assert_eq!((loaded.params(), &loaded.metadata), (model.params(), &model.metadata));
        assert_eq!(loaded.fingerprint(), model.fingerprint());
        assert_eq!(loaded.tree_table(0).unwrap(), model.tree_table(0).unwrap());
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
    bytes[8] = 2;
    let message = Model::from_bytes(&bytes).unwrap_err().to_string();
    assert!(message.contains("version 2") && message.contains("upgrade"), "{message}");
}

#[test]
fn a_forged_file_is_refused_or_safe_to_use() {
    let mut random = Rng::with_seed(0);
    let (mut refused, mut used) = (0, 0);
    for (problem, model) in models() {
        let bytes = model.to_bytes().unwrap();
        for _ in 0..200 {
            let mut forged = bytes.clone();
            let at = random.usize(..forged.len());
            forged[at] = [0, 1, 255, b'9', forged[at] ^ 1 << random.u8(..8)][random.usize(..5)];
            reseal(&mut forged);
            let Ok(model) = Model::from_bytes(&forged) else {
                refused += 1;
                continue;
            };
            used += usize::from(model.predict(&problem.x(), &on(CPU)).is_ok());
            assert!(model.tree_table(0).is_ok() && model.pruning_path(0).is_ok());
            assert_eq!(model.feature_importances().len(), model.features());
            assert_eq!(
                Model::from_bytes(&model.to_bytes().unwrap()).unwrap().nodes(),
                model.nodes()
            );
        }
    }
    assert!(refused > 1000 && used > 1000);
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
