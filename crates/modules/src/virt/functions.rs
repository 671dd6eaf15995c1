use brine_functions::{Context, Result, arguments};
use brine_system::process::Command;
use brine_value::Value;

use crate::handles::Reads;
use crate::registry::register_functions;

register_functions! {
    /// The names of libvirt's machines, running or not. It needs `virsh`.
    "virt.list_domains" => list_domains, Reads;
}

arguments! {
    struct Hypervisor {
        /// libvirt's address for the hypervisor.
        connection: Option<String>,
    }
}

fn list_domains(context: &Context, Hypervisor { connection }: Hypervisor) -> Result<Value> {
    let names = Command::new("virsh")
        .option("--connect", connection)
        .args(["list", "--all", "--name"])
        .read(&context.reader())?;
    Ok(names.lines().filter(|name| !name.is_empty()).collect())
}
