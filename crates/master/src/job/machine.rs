//! The host as the templates on the master see it.

use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use brine_functions::{Access, Args, Context, Error, Function, Machine, Registry, Result, Return, Runtime};
use brine_value::Map;
use brine_wire::{HostContext, InstallPaths, ToRunner};
use tokio::sync::{mpsc, oneshot};

use super::channel::{Frame, encode};
use brine_functions::catalogue::{Catalogue, SYS};
use brine_site::sources::HostView;

static FUNCTIONS: LazyLock<Registry> = LazyLock::new(|| Registry([brine_modules::FUNCTIONS.0, SYS.0].concat().leak()));

/// A template's call to the host.
pub struct HostCall {
    pub host_context: Frame,
    pub call: Frame,
    pub changes_host: bool,
    pub reply: oneshot::Sender<Result<Return>>,
}

/// A runner that has greeted.
pub struct Remote {
    pub calls: mpsc::Sender<HostCall>,
    pub has_bundle: bool,
    pub install_paths: InstallPaths,
}

pub struct RemoteMachine {
    remote: Remote,
    catalogue: &'static Catalogue,
    extra_grains: Map,
    opts: Arc<Map>,
    /// The last setting and its pillar. The same frame is not sent twice.
    host_context: Mutex<Option<(Arc<Map>, String, Frame)>>,
}

impl RemoteMachine {
    pub fn new(remote: Remote, view: &HostView<'_>, catalogue: &'static Catalogue) -> Self {
        let (extra_grains, opts) = (view.given_grains.clone(), view.opts.for_host.clone());
        Self { remote, catalogue, extra_grains, opts, host_context: Mutex::default() }
    }

    pub fn host_context(&self, context: &Context) -> Result<Frame> {
        let mut last = self.host_context.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((pillar, saltenv, frame)) = &*last
            && Arc::ptr_eq(pillar, &context.pillar)
            && *saltenv == context.saltenv
        {
            return Ok(frame.clone());
        }
        let frame = encode(&ToRunner::HostContext(HostContext {
            id: context.id.clone(),
            extra_grains: self.extra_grains.clone(),
            pillar: context.pillar.clone(),
            opts: self.opts.clone(),
            saltenv: context.saltenv.clone(),
            environments: context.files.environments(),
            install_paths: self.remote.install_paths.clone(),
        }))?;
        *last = Some((context.pillar.clone(), context.saltenv.clone(), frame.clone()));
        Ok(frame)
    }

    fn request(&self, context: &Context, request: &ToRunner, changes_host: bool) -> Result<Return> {
        let (reply, replied) = oneshot::channel();
        let call = HostCall { host_context: self.host_context(context)?, call: encode(request)?, changes_host, reply };
        let sent = self.remote.calls.blocking_send(call);
        sent.ok().and_then(|()| replied.blocking_recv().ok()).unwrap_or_else(|| Err(Error::new("the host is gone")))
    }
}

impl Machine for RemoteMachine {
    fn functions(&self) -> &Registry {
        &FUNCTIONS
    }

    fn call(&self, context: &Context, function: &Function, args: Args) -> Result<Return> {
        if SYS.find(function.name).is_some() {
            return (function.body)(context, args);
        }
        let call = ToRunner::Call { function: function.name.into(), args };
        self.request(context, &call, function.access == Access::Changes)
    }

    fn catalogue(&self) -> Option<&Catalogue> {
        Some(self.catalogue)
    }

    fn runtime(&self) -> Runtime {
        Runtime::Thin
    }
}
