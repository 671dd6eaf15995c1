openapi: 3.1.0
info:
  title: brine
  version: "1"
  description: Salt's REST protocol, served over SSH. With "Accept application/x-yaml", answers are YAML.
security: [{token: []}, {cookie: []}]
components:
  securitySchemes:
    token: {type: apiKey, in: header, name: X-Auth-Token}
    cookie: {type: apiKey, in: cookie, name: session_id}
  schemas:
    Login:
      type: object
      required: [eauth, username, password]
      properties:
        eauth: {enum: [file, sharedsecret, pam]}
        username: {type: string, maxLength: 1024}
        password: {type: string, maxLength: 1024}
        token_expire: {type: number, exclusiveMinimum: 0, description: The token's life in seconds.}
    Token:
      type: object
      required: [token, start, expire, user, eauth, perms]
      properties:
        token: {type: string}
        start: {type: number}
        expire: {type: number}
        user: {type: string}
        eauth: {type: string}
        perms: {type: array}
    Call:
      type: object
      description: For a runner, any other field is a named argument. For hosts, a field that is not allowed is refused.
      required: [client, fun]
      properties:
        client: {enum: [local, local_async, runner, runner_async, ssh, ssh_async]}
        fun: {type: string, examples: [test.ping, test.arg, jobs.active]}
        tgt: {type: [string, array], items: {type: string}, examples: ["*"]}
        tgt_type: {enum: [glob, pcre, list, nodegroup, grain, grain_pcre, pillar, compound]}
        arg: {type: array}
        kwarg: {type: object}
        jid: {type: string, pattern: "^[A-Za-z0-9_-]{1,64}$", description: An id runs at most once.}
        full_return: {type: boolean}
        metadata: {description: It comes back in the job's events.}
        raw_shell: {type: boolean}
        timeout: {type: number, exclusiveMinimum: 0, description: "For connecting, in seconds."}
        job_timeout: {type: number, exclusiveMinimum: 0, description: The job is killed after this many seconds.}
        roster_file: {type: string, description: One that the config's rosters names.}
        ssh_user: {type: string}
        ssh_passwd: {type: string}
        ssh_sudo: {type: boolean}
        ssh_sudo_user: {type: string}
        ssh_max_procs: {type: integer, minimum: 1}
        ssh_wipe: {type: boolean}
        rand_thin_dir: {type: boolean}
        regen_thin: {type: boolean}
        refresh_cache: {type: boolean}
        token: {type: string, description: For /run.}
        eauth: {type: string, description: For /run.}
        username: {type: string, description: For /run.}
        password: {type: string, description: For /run.}
      examples:
        - {client: ssh, tgt: "*", fun: test.ping}
    Calls:
      anyOf:
        - $ref: "#/components/schemas/Call"
        - {type: array, minItems: 1, maxItems: 100, items: {$ref: "#/components/schemas/Call"}}
  requestBodies:
    Calls:
      required: true
      content:
        application/json: &calls {schema: {$ref: "#/components/schemas/Calls"}}
        application/x-yaml: *calls
        application/x-www-form-urlencoded: {schema: {$ref: "#/components/schemas/Call"}}
    Login:
      required: true
      content:
        application/json: &login {schema: {$ref: "#/components/schemas/Login"}}
        application/x-yaml: *login
        application/x-www-form-urlencoded: *login
    Hook:
      content:
        application/json: {schema: {}}
        application/x-yaml: {schema: {}}
        application/x-www-form-urlencoded: {schema: {type: object}}
        text/plain: {schema: {type: string}}
  responses:
    Returns:
      description: One return for each call.
      content:
        application/json:
          schema:
            type: object
            required: [return]
            properties:
              return: {type: array}
              warnings: {type: array, items: {type: string}}
    Plain:
      description: Done.
      content:
        application/json: {schema: {type: object}}
    Problem:
      description: 400 malformed, 401 no login or no permission, 409 a used jid, 413 too large, 429 or 503 try later.
      content:
        application/json:
          schema:
            type: object
            required: [status, return]
            properties:
              status: {type: integer}
              return: {description: "The cause; or, with `error`, the returns of the calls that ran before it."}
              error: {type: string}
paths:
  /:
    get:
      summary: Lists the clients.
      security: []
      responses: &plain
        "200": {$ref: "#/components/responses/Plain"}
        default: &problem {$ref: "#/components/responses/Problem"}
    post:
      summary: Runs calls, one after another.
      requestBody: {$ref: "#/components/requestBodies/Calls"}
      responses: &returns
        "200": {$ref: "#/components/responses/Returns"}
        default: *problem
  /run:
    post:
      summary: Runs calls that bring their own token or password.
      requestBody: {$ref: "#/components/requestBodies/Calls"}
      responses: *returns
  /login:
    get: {summary: Says to log in., security: [], responses: *plain}
    post:
      summary: Makes a token, and sets it as a cookie.
      security: []
      requestBody: {$ref: "#/components/requestBodies/Login"}
      responses:
        "200":
          description: The token.
          content:
            application/json:
              schema:
                type: object
                properties:
                  return: &tokens {type: array, items: {$ref: "#/components/schemas/Token"}}
        default: *problem
  /token:
    post:
      summary: Makes a token for /run.
      security: []
      requestBody: {$ref: "#/components/requestBodies/Login"}
      responses:
        "200": {description: The token., content: {application/json: {schema: *tokens}}}
        default: *problem
  /logout:
    post: {summary: Ends the token., responses: *plain}
  /minions:
    get: {summary: Gives the grains of all hosts., responses: *returns}
    post:
      summary: Starts calls as local_async.
      requestBody: {$ref: "#/components/requestBodies/Calls"}
      responses:
        "202": {$ref: "#/components/responses/Returns"}
        default: *problem
  /minions/{id}:
    get:
      summary: Gives the grains of one host.
      parameters: [{name: id, in: path, required: true, schema: {type: string}}]
      responses: *returns
  /jobs:
    get: {summary: Lists the jobs that the caller may see., responses: *returns}
  /jobs/{jid}:
    get:
      summary: Gives a job with its returns so far.
      parameters: [{name: jid, in: path, required: true, schema: {type: string}}]
      responses: *returns
  /events:
    get:
      summary: Streams the events that the caller may see. It does not end.
      responses:
        "200": {description: Server-sent events., content: {text/event-stream: {}}}
        default: *problem
  /ws:
    get:
      summary: The same events on a WebSocket.
      responses: &socket
        "101": {description: The WebSocket.}
        default: *problem
  /ws/{token}:
    get:
      summary: The WebSocket, for a client that can set no header.
      parameters: [{name: token, in: path, required: true, schema: {type: string}}]
      responses: *socket
  /hook:
    post:
      summary: Fires the event salt/netapi/hook.
      requestBody: {$ref: "#/components/requestBodies/Hook"}
      responses: *plain
  /hook/{tag}:
    post:
      summary: Fires the event salt/netapi/hook/TAG. The tag may hold slashes.
      parameters: [{name: tag, in: path, required: true, schema: {type: string}}]
      requestBody: {$ref: "#/components/requestBodies/Hook"}
      responses: *plain
  /health:
    get: {summary: Tells whether the daemon and its store answer and the disk has room., security: [], responses: *plain}
  /metrics:
    get:
      summary: Counts, for Prometheus.
      security: []
      responses:
        "200": {description: The OpenMetrics text format., content: {application/openmetrics-text: {}}}
        default: *problem
  /openapi.json:
    get: {summary: This document., security: [], responses: *plain}
