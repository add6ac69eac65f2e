//! Which cards are measured.

use woodlot_emulator::nvml::uuid;
use woodlot_energy::{Error, Meter};

use super::*;

/// NVML's indices of the cards that are measured under this `CUDA_VISIBLE_DEVICES`.
fn visible(list: &str) -> Result<Vec<usize>, Error> {
    set("CUDA_VISIBLE_DEVICES", list);
    let index = |of: &Option<String>| (0..8).find(|&index| *of == Some(uuid(index))).unwrap();
    Ok(Meter::start()?.stop().gpus.iter().map(|gpu| index(&gpu.uuid)).collect())
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn every_spelling_of_cuda_visible_devices_is_read_as_cuda_reads_it() {
    on_stand_in(4, |machine, _| {
        machine.set(2, "mig", 1);
        let old_slice = format!("MIG-{}/1/0", uuid(2));
        for (list, cards) in [
            ("2,1", &[2, 1][..]),
            (" 3, 0", &[3, 0]),
            ("0,2,-1,1", &[0, 2]),
            ("1,9,0", &[1]),
            ("1,", &[1]),
            (&format!("{},GPU-01", uuid(3)), &[3, 0]),
            ("MIG-a3a3a3a3-a3a3-a3a3-a3a3-a3a3a3a3a3a3", &[2]),
            ("MIG-A3,MIG-a3a3", &[2]),
            (&old_slice, &[2]),
        ] {
            assert_eq!(visible(list).unwrap(), cards, "{list}");
        }
        for list in ["", "-1", "4", "NoDevFiles", "GPU-0", "GPU-ff,1", "MIG-a1"] {
            let error = visible(list).unwrap_err();
            assert!(
                matches!(&error, Error::NoGpu(why) if why.contains("CUDA_VISIBLE_DEVICES")),
                "{list}"
            );
        }
        set("CUDA_VISIBLE_DEVICES", "2");
        assert!(Meter::start().unwrap().stop().shared);
    });
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn indices_follow_cudas_order_and_a_doubtful_one_is_refused() {
    on_stand_in(4, |machine, _| {
        machine.set(0, "bus", 9);
        machine.set(1, "hidden", 1);
        assert_eq!(visible("0,1,2,3").unwrap(), [2, 3, 0]);
        machine.set(3, "cores", 4096);
        assert_eq!(visible("0,1").unwrap(), [3, 2]);

        machine.set(3, "capability", 70);
        assert!(visible("0").unwrap_err().to_string().contains("CUDA_DEVICE_ORDER=PCI_BUS_ID"));
        assert_eq!(visible("GPU-04").unwrap(), [3]);
        set("CUDA_DEVICE_ORDER", "PCI_BUS_ID");
        assert_eq!(visible("0,1").unwrap(), [2, 3]);
    });
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn no_driver_is_a_clear_error_and_the_work_is_not_run() {
    on_stand_in(1, |_, folder| {
        set("WOODLOT_NVML", folder.join("absent"));
        let error = woodlot_energy::measure(|| panic!("it ran")).unwrap_err().to_string();
        assert!(error.starts_with("no NVIDIA GPU to measure: NVML"), "{error}");
    });
}
