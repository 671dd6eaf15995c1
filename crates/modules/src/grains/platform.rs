//! What the system runs on and under: init, virtualisation, SELinux.

use brine_system::fs::read_or_empty;
use brine_system::process::which;
use brine_value::{Map, Value, map};

use super::hardware::firmware;
use super::{exists, names_in, read_line};

/// Salt's `virtual`, by a part of the firmware's vendor and product names.
const HYPERVISORS: [(&str, &str); 11] = [
    ("VMware", "VMware"),
    ("VirtualBox", "VirtualBox"),
    ("Microsoft Corporation Virtual Machine", "VirtualPC"),
    ("Parallels", "Parallels"),
    ("Xen", "xen"),
    ("Amazon EC2", "amazon"),
    ("Google Compute Engine", "gce"),
    ("BHYVE", "bhyve"),
    ("KVM", "kvm"),
    ("OpenStack", "kvm"),
    ("QEMU", "kvm"),
];

pub fn collect(cpuarch: &str) -> Map {
    let mut grains = map! { "init" => init(), "kernelparams" => kernel_parameters(&read_or_empty("/proc/cmdline")) };
    if let Some(container) = container() {
        grains.extend(map! { "virtual" => "container", "virtual_subtype" => container });
    } else {
        grains.insert("virtual", hypervisor().unwrap_or("physical"));
    }
    let mut machine_ids = ["/etc/machine-id", "/var/lib/dbus/machine-id"].into_iter().map(read_line);
    if let Some(id) = machine_ids.find(|id| !id.is_empty()) {
        grains.insert("machine_id", id);
    }
    if let Some(version) = systemd_version(cpuarch) {
        grains.insert("systemd", map! { "version" => version });
    }
    if which("selinuxenabled").is_some() {
        let enforced = match read_line("/sys/fs/selinux/enforce").as_str() {
            "1" => "Enforcing",
            "0" => "Permissive",
            _ => "Disabled",
        };
        grains.insert("selinux", map! { "enabled" => enforced != "Disabled", "enforced" => enforced });
    }
    grains
}

fn init() -> &'static str {
    if exists("/run/systemd/system") {
        return "systemd";
    }
    match read_line("/proc/1/comm").as_str() {
        "init" if exists("/run/initctl") => "sysvinit",
        "runit" | "my_init" => "runit",
        "supervisord" => "supervisord",
        "dumb-init" => "dumb-init",
        "tini" => "tini",
        _ => "unknown",
    }
}

/// systemd's private library has the version in its name.
fn systemd_version(cpuarch: &str) -> Option<String> {
    let folders = [&format!("/usr/lib/{cpuarch}-linux-gnu"), "/usr/lib64", "/usr/lib", "/lib"];
    let mut names = folders.into_iter().flat_map(|folder| names_in(format!("{folder}/systemd")));
    names.find_map(|name| Some(name.strip_prefix("libsystemd-shared-")?.split(['.', '-']).next()?.to_owned()))
}

fn container() -> Option<String> {
    let environment = read_or_empty("/proc/1/environ");
    let declared = environment.split('\0').find_map(|entry| entry.strip_prefix("container=")).map(str::to_owned);
    let manager = declared.unwrap_or_else(|| read_line("/run/systemd/container"));
    match manager.as_str() {
        _ if manager == "docker" || exists("/.dockerenv") => Some("Docker".into()),
        _ if manager == "podman" || exists("/run/.containerenv") => Some("Podman".into()),
        "lxc" | "lxc-libvirt" => Some("LXC".into()),
        "" => None,
        _ => Some(manager),
    }
}

fn hypervisor() -> Option<&'static str> {
    let product = format!("{} {}", firmware("sys_vendor"), firmware("product_name"));
    let by_firmware = HYPERVISORS.iter().find(|(sign, _)| product.contains(sign)).map(|(_, name)| *name);
    let clocks = || read_line("/sys/devices/system/clocksource/clocksource0/available_clocksource");
    by_firmware
        .filter(|_| !product.ends_with(".metal"))
        .or_else(|| clocks().contains("kvm-clock").then_some("kvm"))
        .or_else(|| exists("/proc/xen").then_some("xen"))
}

fn kernel_parameters(line: &str) -> Value {
    let pair = |word: String| match word.split_once('=') {
        Some((name, value)) => vec![Value::from(name), value.into()],
        None => vec![word.into(), Value::Null],
    };
    shlex::split(line).unwrap_or_default().into_iter().map(pair).collect()
}
