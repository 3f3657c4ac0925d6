openapi: 3.1.0
info:
  title: wavegauge
  description: Occupancy, register pressure and spills of AMD GPU kernels, commit by commit. Fields are only ever added, and every enumeration may gain values.
  version: 0.2.0
paths:
  /healthz:
    get:
      tags:
      - operations
      summary: Check that the process is alive.
      operationId: healthz
      responses:
        '200':
          description: It is.
          content:
            text/plain:
              schema:
                type: string
        4XX:
          description: The request is refused. After a 429, Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database cannot be reached. Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - {}
  /metrics:
    get:
      tags:
      - operations
      summary: Get the service's own metrics.
      operationId: metrics
      responses:
        '200':
          description: Prometheus's text format.
          content:
            text/plain:
              schema:
                type: string
        4XX:
          description: The request is refused. After a 429, Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database cannot be reached. Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - {}
  /readyz:
    get:
      tags:
      - operations
      summary: Check that the service can take requests.
      operationId: readyz
      responses:
        '200':
          description: The database answers, and has room.
          content:
            text/plain:
              schema:
                type: string
        4XX:
          description: The request is refused. After a 429, Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database cannot be reached. Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - {}
  /v1/advise:
    post:
      tags:
      - analysis
      summary: Say what to change in a module's kernels, and store nothing.
      description: '`Accept: text/plain` gives what `wavegauge advise` prints.'
      operationId: advise_file
      parameters:
      - name: kernel
        in: query
        description: A symbol or demangled name. By default, every kernel.
        required: false
        schema:
          type: string
      - name: language
        in: query
        description: The language to write the changes in. By default, the one that the files show.
        required: false
        schema:
          type: string
          enum:
          - hip
          - opencl
          - triton
          - llvm-ir
      - name: target
        in: query
        description: The processor, such as gfx942, fiji or gfx90a:xnack-. By default, the file's own.
        required: false
        schema:
          type: string
      - name: features
        in: query
        description: Target features, such as +wavefrontsize64,+cumode.
        required: false
        schema:
          type: string
      - name: rules
        in: query
        description: Which LLVM's rules to follow. By default, current.
        required: false
        schema:
          $ref: '#/components/schemas/Rules'
      - name: passes
        in: query
        description: default, none, or pass names with commas between.
        required: false
        schema:
          type: string
      - name: dynamic_lds
        in: query
        description: LDS that the launch adds to each workgroup.
        required: false
        schema:
          type: integer
          format: u-int32
          minimum: 0
      - name: workgroup_size
        in: query
        description: Work-items in a workgroup at launch.
        required: false
        schema:
          type: integer
          format: u-int32
          minimum: 0
      - name: launches
        in: query
        description: |-
          Workgroup sizes and dynamic LDS by kernel, where nothing else gives them, such as
          gemm*=256:16384;reduce=64.
        required: false
        schema:
          type: string
      - name: reach
        in: query
        description: Also report the occupancy that the lowest-pressure schedule would give.
        required: false
        schema:
          type: boolean
      requestBody:
        content:
          application/octet-stream:
            schema:
              $ref: '#/components/schemas/File'
          multipart/form-data:
            schema:
              $ref: '#/components/schemas/FileParts'
        required: true
      responses:
        '200':
          description: The advice.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Advice'
            text/plain:
              schema:
                type: string
        4XX:
          description: The request is refused. After a 429, Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database cannot be reached. Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
  /v1/analyze:
    post:
      tags:
      - analysis
      summary: Analyse a module, and store nothing.
      description: 'The body may be compressed, with `Content-Encoding` gzip or zstd. `Accept: text/plain` gives a table.'
      operationId: analyze
      parameters:
      - name: target
        in: query
        description: The processor, such as gfx942, fiji or gfx90a:xnack-. By default, the file's own.
        required: false
        schema:
          type: string
      - name: features
        in: query
        description: Target features, such as +wavefrontsize64,+cumode.
        required: false
        schema:
          type: string
      - name: rules
        in: query
        description: Which LLVM's rules to follow. By default, current.
        required: false
        schema:
          $ref: '#/components/schemas/Rules'
      - name: passes
        in: query
        description: default, none, or pass names with commas between.
        required: false
        schema:
          type: string
      - name: dynamic_lds
        in: query
        description: LDS that the launch adds to each workgroup.
        required: false
        schema:
          type: integer
          format: u-int32
          minimum: 0
      - name: workgroup_size
        in: query
        description: Work-items in a workgroup at launch.
        required: false
        schema:
          type: integer
          format: u-int32
          minimum: 0
      - name: launches
        in: query
        description: |-
          Workgroup sizes and dynamic LDS by kernel, where nothing else gives them, such as
          gemm*=256:16384;reduce=64.
        required: false
        schema:
          type: string
      - name: reach
        in: query
        description: Also report the occupancy that the lowest-pressure schedule would give.
        required: false
        schema:
          type: boolean
      requestBody:
        content:
          application/octet-stream:
            schema:
              $ref: '#/components/schemas/File'
          multipart/form-data:
            schema:
              $ref: '#/components/schemas/FileParts'
        required: true
      responses:
        '200':
          description: The report.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Report'
            text/plain:
              schema:
                type: string
        4XX:
          description: The request is refused. After a 429, Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database cannot be reached. Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
  /v1/explain:
    post:
      tags:
      - analysis
      summary: Explain a function of a module, and store nothing.
      description: '`Accept: text/plain` gives the table that `wavegauge explain` prints.'
      operationId: explain_file
      parameters:
      - name: kernel
        in: query
        description: A symbol or demangled name. By default, the module's worst-off kernel.
        required: false
        schema:
          type: string
      - name: base_kernel
        in: query
        description: The kernel's name in the base. By default, that of the kernel that a comparison pairs it with.
        required: false
        schema:
          type: string
      - name: registers
        in: query
        description: Whose peak to explain. By default vector, unless only SGPRs limit the kernel.
        required: false
        schema:
          $ref: '#/components/schemas/RegisterFile'
      - name: line
        in: query
        description: List the values that are live at this line, rather than at the peak. A binary has an instruction a line, from 1.
        required: false
        schema:
          type: integer
          format: u-int32
          minimum: 0
      - name: code
        in: query
        description: Look at the binary's instructions, even where the module has MIR.
        required: false
        schema:
          type: boolean
      - name: brief
        in: query
        description: Leave out the pressure at each instruction and block.
        required: false
        schema:
          type: boolean
      - name: offset
        in: query
        description: Leave out this many of the listing's first rows.
        required: false
        schema:
          type: integer
          minimum: 0
      - name: limit
        in: query
        description: Give at most this many. By default, all.
        required: false
        schema:
          type: integer
          minimum: 0
      - name: target
        in: query
        description: The processor, such as gfx942, fiji or gfx90a:xnack-. By default, the file's own.
        required: false
        schema:
          type: string
      - name: features
        in: query
        description: Target features, such as +wavefrontsize64,+cumode.
        required: false
        schema:
          type: string
      - name: rules
        in: query
        description: Which LLVM's rules to follow. By default, current.
        required: false
        schema:
          $ref: '#/components/schemas/Rules'
      - name: passes
        in: query
        description: default, none, or pass names with commas between.
        required: false
        schema:
          type: string
      - name: dynamic_lds
        in: query
        description: LDS that the launch adds to each workgroup.
        required: false
        schema:
          type: integer
          format: u-int32
          minimum: 0
      - name: workgroup_size
        in: query
        description: Work-items in a workgroup at launch.
        required: false
        schema:
          type: integer
          format: u-int32
          minimum: 0
      - name: launches
        in: query
        description: |-
          Workgroup sizes and dynamic LDS by kernel, where nothing else gives them, such as
          gemm*=256:16384;reduce=64.
        required: false
        schema:
          type: string
      - name: reach
        in: query
        description: Also report the occupancy that the lowest-pressure schedule would give.
        required: false
        schema:
          type: boolean
      requestBody:
        content:
          application/octet-stream:
            schema:
              $ref: '#/components/schemas/File'
          multipart/form-data:
            schema:
              $ref: '#/components/schemas/FileParts'
        required: true
      responses:
        '200':
          description: The explanation.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Explanation'
            text/plain:
              schema:
                type: string
        4XX:
          description: The request is refused. After a 429, Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database cannot be reached. Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
  /v1/jobs/{id}:
    get:
      tags:
      - commits
      summary: Get a job's state.
      operationId: get_job
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: integer
          format: int64
      - name: wait
        in: query
        description: Seconds to wait for jobs to finish.
        required: false
        schema:
          type: number
          format: double
          maximum: 300
          minimum: 0
      responses:
        '200':
          description: The job.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
        4XX:
          description: The request is refused. After a 429, Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database cannot be reached. Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
  /v1/occupancy:
    get:
      tags:
      - analysis
      summary: Work out occupancy from register counts, LDS and workgroup size.
      operationId: calculate_occupancy
      parameters:
      - name: target
        in: query
        description: The processor, such as gfx942, fiji or gfx90a:xnack-.
        required: true
        schema:
          type: string
      - name: features
        in: query
        description: Target features, such as +wavefrontsize64 or -trap-handler.
        required: false
        schema:
          type: string
      - name: wave_size
        in: query
        description: 32 or 64. By default, the compiler's choice for the processor.
        required: false
        schema:
          type: integer
          format: u-int32
          minimum: 0
      - name: cu_mode
        in: query
        description: On RDNA, confine workgroups to one CU rather than a WGP.
        required: false
        schema:
          type: boolean
      - name: trap_handler
        in: query
        description: Whether a trap handler takes its 16 SGPRs. By default it does, as under amdhsa.
        required: false
        schema:
          type: boolean
      - name: vgprs
        in: query
        description: VGPRs, without the AGPRs.
        required: false
        schema:
          type: integer
          format: u-int32
          minimum: 0
      - name: agprs
        in: query
        description: AGPRs, on processors with matrix instructions.
        required: false
        schema:
          type: integer
          format: u-int32
          minimum: 0
      - name: sgprs
        in: query
        description: SGPRs, with VCC and the other extras.
        required: false
        schema:
          type: integer
          format: u-int32
          minimum: 0
      - name: lds_bytes
        in: query
        description: A workgroup's LDS, static and dynamic together.
        required: false
        schema:
          type: integer
          format: u-int32
          minimum: 0
      - name: workgroup_size
        in: query
        description: Work-items in a workgroup. By default, any number from 1 to 1024.
        required: false
        schema:
          type: integer
          format: u-int32
          minimum: 0
      - name: rules
        in: query
        description: Which LLVM's rules to follow. By default, current.
        required: false
        schema:
          $ref: '#/components/schemas/Rules'
      responses:
        '200':
          description: The occupancy.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Occupancy'
        4XX:
          description: The request is refused. After a 429, Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database cannot be reached. Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - {}
  /v1/opt:
    post:
      tags:
      - analysis
      summary: Run passes over MIR.
      operationId: optimize
      parameters:
      - name: target
        in: query
        description: The processor, such as gfx942, fiji or gfx90a:xnack-. By default, the file's own.
        required: false
        schema:
          type: string
      - name: features
        in: query
        description: Target features, such as +wavefrontsize64,+cumode.
        required: false
        schema:
          type: string
      - name: rules
        in: query
        description: Which LLVM's rules to follow. By default, current.
        required: false
        schema:
          $ref: '#/components/schemas/Rules'
      - name: passes
        in: query
        description: default, none, or pass names with commas between.
        required: false
        schema:
          type: string
      - name: dynamic_lds
        in: query
        description: LDS that the launch adds to each workgroup.
        required: false
        schema:
          type: integer
          format: u-int32
          minimum: 0
      - name: workgroup_size
        in: query
        description: Work-items in a workgroup at launch.
        required: false
        schema:
          type: integer
          format: u-int32
          minimum: 0
      - name: launches
        in: query
        description: |-
          Workgroup sizes and dynamic LDS by kernel, where nothing else gives them, such as
          gemm*=256:16384;reduce=64.
        required: false
        schema:
          type: string
      - name: reach
        in: query
        description: Also report the occupancy that the lowest-pressure schedule would give.
        required: false
        schema:
          type: boolean
      requestBody:
        content:
          application/octet-stream:
            schema:
              $ref: '#/components/schemas/File'
          multipart/form-data:
            schema:
              $ref: '#/components/schemas/FileParts'
        required: true
      responses:
        '200':
          description: The MIR after the passes.
          content:
            text/plain:
              schema:
                type: string
        4XX:
          description: The request is refused. After a 429, Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database cannot be reached. Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
  /v1/passes:
    get:
      tags:
      - analysis
      summary: List the passes.
      operationId: list_passes
      responses:
        '200':
          description: Every pass.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PassList'
        4XX:
          description: The request is refused. After a 429, Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database cannot be reached. Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - {}
  /v1/projects:
    get:
      tags:
      - projects
      summary: List the projects that the caller may read, by name.
      operationId: list_projects
      parameters:
      - name: cursor
        in: query
        description: The `next_cursor` of the page before.
        required: false
        schema:
          type: string
      - name: limit
        in: query
        description: The page's size. Each list has its own default and maximum.
        required: false
        schema:
          type: integer
          format: u-int32
          minimum: 1
      responses:
        '200':
          description: A page of 100, or up to 1,000.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ProjectList'
        4XX:
          description: The request is refused. After a 429, Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database cannot be reached. Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
  /v1/projects/{project}:
    get:
      tags:
      - projects
      summary: Get a project's settings.
      operationId: get_project
      parameters:
      - name: project
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: The project.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Project'
        4XX:
          description: The request is refused. After a 429, Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database cannot be reached. Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
    patch:
      tags:
      - projects
      summary: Set a project's default branch, or whether it is public.
      description: The project comes into being if need be.
      operationId: patch_project
      parameters:
      - name: project
        in: path
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ProjectPatch'
        required: true
      responses:
        '200':
          description: The project as it now is.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Project'
        4XX:
          description: The request is refused. After a 429, Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database cannot be reached. Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
  /v1/projects/{project}/branches:
    get:
      tags:
      - projects
      summary: List a project's branches, by name.
      operationId: list_branches
      parameters:
      - name: project
        in: path
        required: true
        schema:
          type: string
      - name: cursor
        in: query
        description: The `next_cursor` of the page before.
        required: false
        schema:
          type: string
      - name: limit
        in: query
        description: The page's size. Each list has its own default and maximum.
        required: false
        schema:
          type: integer
          format: u-int32
          minimum: 1
      responses:
        '200':
          description: A page of 100, or up to 1,000.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/BranchList'
        4XX:
          description: The request is refused. After a 429, Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database cannot be reached. Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
  /v1/projects/{project}/changes:
    get:
      tags:
      - history
      summary: Find the commits at which a kernel's figures changed.
      operationId: list_changes
      parameters:
      - name: project
        in: path
        required: true
        schema:
          type: string
      - name: kernel
        in: query
        description: The kernel's symbol or demangled name.
        required: true
        schema:
          type: string
      - name: module
        in: query
        description: Only this module.
        required: false
        schema:
          type: string
      - name: target
        in: query
        description: Only this target.
        required: false
        schema:
          type: string
      - name: variant
        in: query
        description: Only this variant.
        required: false
        schema:
          type: string
      - name: from
        in: query
        description: Look at the commits after this one. By default, all.
        required: false
        schema:
          type: string
      - name: to
        in: query
        description: Look up to this commit or branch. By default, the head of `branch`.
        required: false
        schema:
          type: string
      - name: branch
        in: query
        description: The branch whose history is searched. By default, the project's default branch.
        required: false
        schema:
          type: string
      - name: wait
        in: query
        description: Seconds to wait for jobs to finish.
        required: false
        schema:
          type: number
          format: double
          maximum: 300
          minimum: 0
      responses:
        '200':
          description: The changes.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Changes'
        4XX:
          description: The request is refused. After a 429, Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database cannot be reached. Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
  /v1/projects/{project}/commits:
    get:
      tags:
      - commits
      summary: List the commits that were posted, newest first.
      operationId: list_commits
      parameters:
      - name: project
        in: path
        required: true
        schema:
          type: string
      - name: branch
        in: query
        description: Only this branch's commits, in the order of their ancestry. By default, all, by time.
        required: false
        schema:
          type: string
      - name: cursor
        in: query
        description: The `next_cursor` of the page before.
        required: false
        schema:
          type: string
      - name: limit
        in: query
        description: The page's size. Each list has its own default and maximum.
        required: false
        schema:
          type: integer
          format: u-int32
          minimum: 1
      responses:
        '200':
          description: A page of 50, or up to 1,000.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/CommitList'
        4XX:
          description: The request is refused. After a 429, Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database cannot be reached. Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
  /v1/projects/{project}/commits/{commit}:
    get:
      tags:
      - commits
      summary: Get a commit's status and its slots.
      operationId: get_commit
      parameters:
      - name: project
        in: path
        required: true
        schema:
          type: string
      - name: commit
        in: path
        description: An id, a unique prefix of one, or a branch.
        required: true
        schema:
          type: string
      responses:
        '200':
          description: The commit.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/CommitDetail'
        4XX:
          description: The request is refused. After a 429, Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database cannot be reached. Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
    put:
      tags:
      - commits
      summary: Record a commit's branch, time, ancestry and shards.
      description: The project and the commit come into being if need be. It is safe to repeat, and in any order with uploads.
      operationId: put_commit
      parameters:
      - name: project
        in: path
        required: true
        schema:
          type: string
      - name: commit
        in: path
        description: The whole id.
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/CommitFacts'
        required: true
      responses:
        '200':
          description: The commit as it now is.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/CommitSummary'
        4XX:
          description: The request is refused. After a 429, Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database cannot be reached. Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
  /v1/projects/{project}/commits/{commit}/advise:
    get:
      tags:
      - history
      summary: Say what to change in a stored module's kernels.
      description: With `base`, it is about one kernel, and also says which changed input to put back.
      operationId: advise_kernel
      parameters:
      - name: project
        in: path
        required: true
        schema:
          type: string
      - name: commit
        in: path
        required: true
        schema:
          type: string
      - name: module
        in: query
        description: The module's name.
        required: true
        schema:
          type: string
      - name: target
        in: query
        description: Needed if the module was posted for several targets.
        required: false
        schema:
          type: string
      - name: variant
        in: query
        description: Needed if the module was only posted in variants, and in several.
        required: false
        schema:
          type: string
      - name: base
        in: query
        description: A commit or branch to compare with.
        required: false
        schema:
          type: string
      - name: base_kernel
        in: query
        description: The kernel's symbol in the base. By default, that of the kernel that a comparison pairs it with.
        required: false
        schema:
          type: string
      - name: kernel
        in: query
        description: A symbol or demangled name. By default, every kernel.
        required: false
        schema:
          type: string
      - name: language
        in: query
        description: The language to write the changes in. By default, the one that the files show.
        required: false
        schema:
          type: string
          enum:
          - hip
          - opencl
          - triton
          - llvm-ir
      responses:
        '200':
          description: The advice.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Advice'
            text/plain:
              schema:
                type: string
        4XX:
          description: The request is refused. After a 429, Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database cannot be reached. Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
  /v1/projects/{project}/commits/{commit}/batch:
    post:
      tags:
      - commits
      summary: Store small modules, and queue their analyses.
      description: Each fills its slot, as its upload would. Either all are stored or none is.
      operationId: upload_batch
      parameters:
      - name: project
        in: path
        required: true
        schema:
          type: string
      - name: commit
        in: path
        description: The whole id.
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Batch'
        required: true
      responses:
        '200':
          description: The modules are stored.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/BatchJobs'
        4XX:
          description: The request is refused. After a 429, Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database cannot be reached. Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
  /v1/projects/{project}/commits/{commit}/build:
    get:
      tags:
      - commits
      summary: Get all of a commit's reports, to compare a local build with.
      operationId: get_build
      parameters:
      - name: project
        in: path
        required: true
        schema:
          type: string
      - name: commit
        in: path
        description: An id, a unique prefix of one, or a branch.
        required: true
        schema:
          type: string
      - name: wait
        in: query
        description: Seconds to wait for jobs to finish.
        required: false
        schema:
          type: number
          format: double
          maximum: 300
          minimum: 0
      responses:
        '200':
          description: Its modules, files and policy.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/StoredBuild'
        4XX:
          description: The request is refused. After a 429, Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database cannot be reached. Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
  /v1/projects/{project}/commits/{commit}/complete:
    post:
      tags:
      - commits
      summary: Say that a shard has posted everything.
      description: A shard counts once, however often it says so.
      operationId: complete_shard
      parameters:
      - name: project
        in: path
        required: true
        schema:
          type: string
      - name: commit
        in: path
        description: The whole id.
        required: true
        schema:
          type: string
      - name: shard
        in: query
        description: Tells this shard from the commit's others. By default, `1`.
        required: false
        schema:
          type: string
          maxLength: 512
          minLength: 1
      - name: run
        in: query
        description: The run that has finished, as `begin` named it. By default, every run of the shard.
        required: false
        schema:
          type: string
          maxLength: 512
          minLength: 1
      responses:
        '200':
          description: The commit as it now is.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/CommitSummary'
        4XX:
          description: The request is refused. After a 429, Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database cannot be reached. Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
  /v1/projects/{project}/commits/{commit}/diff:
    get:
      tags:
      - history
      summary: Align a stored kernel's listing with that of a base.
      description: '`base` is needed. `Accept: text/plain` gives what `wavegauge diff` prints.'
      operationId: diff_kernel
      parameters:
      - name: project
        in: path
        required: true
        schema:
          type: string
      - name: commit
        in: path
        required: true
        schema:
          type: string
      - name: module
        in: query
        description: The module's name.
        required: true
        schema:
          type: string
      - name: target
        in: query
        description: Needed if the module was posted for several targets.
        required: false
        schema:
          type: string
      - name: variant
        in: query
        description: Needed if the module was only posted in variants, and in several.
        required: false
        schema:
          type: string
      - name: base
        in: query
        description: A commit or branch to compare with.
        required: false
        schema:
          type: string
      - name: kernel
        in: query
        description: A symbol or demangled name. By default, the kernel that grew most.
        required: false
        schema:
          type: string
      - name: base_kernel
        in: query
        description: The kernel's name in the base. By default, that of the kernel that a comparison pairs it with.
        required: false
        schema:
          type: string
      - name: offset
        in: query
        description: Leave out this many of the listing's first rows.
        required: false
        schema:
          type: integer
          minimum: 0
      - name: limit
        in: query
        description: Give at most this many. By default, all.
        required: false
        schema:
          type: integer
          minimum: 0
      responses:
        '200':
          description: The two listings.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ListingDiff'
            text/plain:
              schema:
                type: string
        4XX:
          description: The request is refused. After a 429, Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database cannot be reached. Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
  /v1/projects/{project}/commits/{commit}/explain:
    get:
      tags:
      - history
      summary: Explain a stored kernel, from its stored files.
      description: |-
        `Accept: text/plain` gives the table that `wavegauge explain` prints. A module that is still being
        analysed is a 409.
      operationId: explain_kernel
      parameters:
      - name: project
        in: path
        required: true
        schema:
          type: string
      - name: commit
        in: path
        required: true
        schema:
          type: string
      - name: module
        in: query
        description: The module's name.
        required: true
        schema:
          type: string
      - name: target
        in: query
        description: Needed if the module was posted for several targets.
        required: false
        schema:
          type: string
      - name: variant
        in: query
        description: Needed if the module was only posted in variants, and in several.
        required: false
        schema:
          type: string
      - name: base
        in: query
        description: A commit or branch to compare with.
        required: false
        schema:
          type: string
      - name: kernel
        in: query
        description: A symbol or demangled name. By default, the module's worst-off kernel.
        required: false
        schema:
          type: string
      - name: base_kernel
        in: query
        description: The kernel's name in the base. By default, that of the kernel that a comparison pairs it with.
        required: false
        schema:
          type: string
      - name: registers
        in: query
        description: Whose peak to explain. By default vector, unless only SGPRs limit the kernel.
        required: false
        schema:
          $ref: '#/components/schemas/RegisterFile'
      - name: line
        in: query
        description: List the values that are live at this line, rather than at the peak. A binary has an instruction a line, from 1.
        required: false
        schema:
          type: integer
          format: u-int32
          minimum: 0
      - name: code
        in: query
        description: Look at the binary's instructions, even where the module has MIR.
        required: false
        schema:
          type: boolean
      - name: brief
        in: query
        description: Leave out the pressure at each instruction and block.
        required: false
        schema:
          type: boolean
      - name: offset
        in: query
        description: Leave out this many of the listing's first rows.
        required: false
        schema:
          type: integer
          minimum: 0
      - name: limit
        in: query
        description: Give at most this many. By default, all.
        required: false
        schema:
          type: integer
          minimum: 0
      responses:
        '200':
          description: The explanation.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Explanation'
            text/plain:
              schema:
                type: string
        4XX:
          description: The request is refused. After a 429, Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database cannot be reached. Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
  /v1/projects/{project}/commits/{commit}/kernels:
    get:
      tags:
      - commits
      summary: List a commit's kernels, with their reports.
      operationId: list_kernels
      parameters:
      - name: project
        in: path
        required: true
        schema:
          type: string
      - name: commit
        in: path
        description: An id, a unique prefix of one, or a branch.
        required: true
        schema:
          type: string
      - name: module
        in: query
        description: Only this module.
        required: false
        schema:
          type: string
      - name: target
        in: query
        description: Only this target.
        required: false
        schema:
          type: string
      - name: variant
        in: query
        description: Only this variant.
        required: false
        schema:
          type: string
      - name: kernel
        in: query
        description: Only the kernel with this symbol or demangled name.
        required: false
        schema:
          type: string
      - name: search
        in: query
        description: Only kernels with this text in their own or their module's name, in either case.
        required: false
        schema:
          type: string
      - name: functions
        in: query
        description: List device functions as well as kernels and shaders.
        required: false
        schema:
          type: boolean
      - name: cursor
        in: query
        description: The `next_cursor` of the page before.
        required: false
        schema:
          type: string
      - name: limit
        in: query
        description: The page's size. Each list has its own default and maximum.
        required: false
        schema:
          type: integer
          format: u-int32
          minimum: 1
      responses:
        '200':
          description: A page of 500, or up to 5,000.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/KernelList'
        4XX:
          description: The request is refused. After a 429, Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database cannot be reached. Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
  /v1/projects/{project}/commits/{commit}/modules:
    post:
      tags:
      - commits
      summary: Store a module for a commit, and queue its analysis.
      description: |-
        The project and the commit come into being if need be. Posting again replaces that slot alone.
        The body may be compressed, with `Content-Encoding` gzip or zstd.
      operationId: upload_module
      parameters:
      - name: project
        in: path
        required: true
        schema:
          type: string
      - name: commit
        in: path
        description: The whole id.
        required: true
        schema:
          type: string
      - name: name
        in: query
        description: 'The module''s name, the same in every build: a path, or such as `gemm/128x128x64`.'
        required: true
        schema:
          type: string
          maxLength: 512
          minLength: 1
      - name: variant
        in: query
        description: Tells this build from others of the same module and target, such as by its flags.
        required: false
        schema:
          type: string
      - name: compiler
        in: query
        description: The compiler and its version. It overrides what the files say.
        required: false
        schema:
          type: string
      - name: branch
        in: query
        description: A branch that the commit was pushed to.
        required: false
        schema:
          type: string
      - name: parent
        in: query
        description: The commit's parents, with commas between, the first parent first.
        required: false
        schema:
          type: string
      - name: committed_at
        in: query
        description: The commit time, as RFC 3339.
        required: false
        schema:
          type: string
          format: date-time
      - name: run
        in: query
        description: The run of a shard that posts it, as `begin` named it.
        required: false
        schema:
          type: string
      - name: wait
        in: query
        description: Seconds to wait for jobs to finish.
        required: false
        schema:
          type: number
          format: double
          maximum: 300
          minimum: 0
      - name: target
        in: query
        description: The processor, such as gfx942, fiji or gfx90a:xnack-. By default, the file's own.
        required: false
        schema:
          type: string
      - name: features
        in: query
        description: Target features, such as +wavefrontsize64,+cumode.
        required: false
        schema:
          type: string
      - name: rules
        in: query
        description: Which LLVM's rules to follow. By default, current.
        required: false
        schema:
          $ref: '#/components/schemas/Rules'
      - name: passes
        in: query
        description: default, none, or pass names with commas between.
        required: false
        schema:
          type: string
      - name: dynamic_lds
        in: query
        description: LDS that the launch adds to each workgroup.
        required: false
        schema:
          type: integer
          format: u-int32
          minimum: 0
      - name: workgroup_size
        in: query
        description: Work-items in a workgroup at launch.
        required: false
        schema:
          type: integer
          format: u-int32
          minimum: 0
      - name: launches
        in: query
        description: |-
          Workgroup sizes and dynamic LDS by kernel, where nothing else gives them, such as
          gemm*=256:16384;reduce=64.
        required: false
        schema:
          type: string
      - name: reach
        in: query
        description: Also report the occupancy that the lowest-pressure schedule would give.
        required: false
        schema:
          type: boolean
      requestBody:
        description: An empty body is stored too, and its job fails, so that a gate sees it.
        content:
          application/octet-stream:
            schema:
              $ref: '#/components/schemas/File'
          multipart/form-data:
            schema:
              $ref: '#/components/schemas/FileParts'
      responses:
        '200':
          description: 'With `wait`: the report.'
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Report'
            text/plain:
              schema:
                type: string
        '202':
          description: The module is stored.
          headers:
            Location:
              schema:
                type: string
              description: The job.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
        4XX:
          description: The request is refused. After a 429, Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database cannot be reached. Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
  /v1/projects/{project}/commits/{commit}/repeats:
    post:
      tags:
      - commits
      summary: Store modules that the project has posted before, by their files' hashes.
      description: Each one that is known fills its slot, as its upload would.
      operationId: repeat_modules
      parameters:
      - name: project
        in: path
        required: true
        schema:
          type: string
      - name: commit
        in: path
        description: The whole id.
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Repeats'
        required: true
      responses:
        '200':
          description: Which were known.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Repeated'
        4XX:
          description: The request is refused. After a 429, Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database cannot be reached. Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
  /v1/projects/{project}/compare:
    get:
      tags:
      - history
      summary: Compare two commits.
      description: |-
        It uses the policy that the head was submitted with, and its own profile or else the project's.
        Every verdict is a 200. A project or a commit with nothing stored is inconclusive.
      operationId: compare_commits
      parameters:
      - name: project
        in: path
        required: true
        schema:
          type: string
      - name: head
        in: query
        description: A commit's id, a unique prefix of one, or a branch.
        required: true
        schema:
          type: string
      - name: base
        in: query
        description: |-
          The same. By default, the head's baseline: its merge base with the branch that it is to be merged into, or for a
          push to the default branch, what that was before.
        required: false
        schema:
          type: string
      - name: into
        in: query
        description: The branch to look for the baseline on. By default, the head's `target_branch`, else the default branch.
        required: false
        schema:
          type: string
      - name: format
        in: query
        description: By default, json.
        required: false
        schema:
          $ref: '#/components/schemas/ComparisonFormat'
      - name: wait
        in: query
        description: Seconds to wait for jobs to finish.
        required: false
        schema:
          type: number
          format: double
          maximum: 300
          minimum: 0
      - name: status
        in: query
        description: List only kernels with these statuses, with commas between, such as regressed,improved.
        required: false
        schema:
          type: string
      - name: module
        in: query
        description: List only modules that match. * stands for any text and ? for one character.
        required: false
        schema:
          type: string
      - name: kernel
        in: query
        description: List only kernels whose symbol or demangled name matches.
        required: false
        schema:
          type: string
      - name: target
        in: query
        description: List only targets that match.
        required: false
        schema:
          type: string
      - name: variant
        in: query
        description: List only variants that match.
        required: false
        schema:
          type: string
      - name: limit
        in: query
        description: List at most this many kernels, worst first.
        required: false
        schema:
          type: integer
          minimum: 0
      - name: functions
        in: query
        description: Compare and gate device functions as well as kernels and shaders.
        required: false
        schema:
          type: boolean
      - name: group
        in: query
        description: 'Sum up the instances of each template: in place of the kernels in text and Markdown, and beside them in JSON.'
        required: false
        schema:
          type: boolean
      - name: all
        in: query
        description: In text and Markdown, list every kernel that changed and every reason, however many there are.
        required: false
        schema:
          type: boolean
      responses:
        '200':
          description: The comparison.
          headers:
            wavegauge-verdict:
              schema:
                type: string
              description: The verdict, in any format.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Comparison'
            text/plain:
              schema:
                type: string
            text/markdown:
              schema:
                type: string
            application/xml:
              schema:
                type: string
            text/csv:
              schema:
                type: string
            application/sarif+json:
              schema:
                type: string
        4XX:
          description: The request is refused. After a 429, Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database cannot be reached. Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
    post:
      tags:
      - history
      summary: Compare two commits under a policy.
      description: It changes nothing, so a read token will do.
      operationId: compare_under_policy
      parameters:
      - name: project
        in: path
        required: true
        schema:
          type: string
      - name: head
        in: query
        description: A commit's id, a unique prefix of one, or a branch.
        required: true
        schema:
          type: string
      - name: base
        in: query
        description: |-
          The same. By default, the head's baseline: its merge base with the branch that it is to be merged into, or for a
          push to the default branch, what that was before.
        required: false
        schema:
          type: string
      - name: into
        in: query
        description: The branch to look for the baseline on. By default, the head's `target_branch`, else the default branch.
        required: false
        schema:
          type: string
      - name: format
        in: query
        description: By default, json.
        required: false
        schema:
          $ref: '#/components/schemas/ComparisonFormat'
      - name: wait
        in: query
        description: Seconds to wait for jobs to finish.
        required: false
        schema:
          type: number
          format: double
          maximum: 300
          minimum: 0
      - name: status
        in: query
        description: List only kernels with these statuses, with commas between, such as regressed,improved.
        required: false
        schema:
          type: string
      - name: module
        in: query
        description: List only modules that match. * stands for any text and ? for one character.
        required: false
        schema:
          type: string
      - name: kernel
        in: query
        description: List only kernels whose symbol or demangled name matches.
        required: false
        schema:
          type: string
      - name: target
        in: query
        description: List only targets that match.
        required: false
        schema:
          type: string
      - name: variant
        in: query
        description: List only variants that match.
        required: false
        schema:
          type: string
      - name: limit
        in: query
        description: List at most this many kernels, worst first.
        required: false
        schema:
          type: integer
          minimum: 0
      - name: functions
        in: query
        description: Compare and gate device functions as well as kernels and shaders.
        required: false
        schema:
          type: boolean
      - name: group
        in: query
        description: 'Sum up the instances of each template: in place of the kernels in text and Markdown, and beside them in JSON.'
        required: false
        schema:
          type: boolean
      - name: all
        in: query
        description: In text and Markdown, list every kernel that changed and every reason, however many there are.
        required: false
        schema:
          type: boolean
      requestBody:
        description: A `wavegauge.toml`, under any content type; if empty, the head's own is used. In a multipart body, a second part is a profile to use in place of the project's.
        content:
          application/toml:
            schema:
              type:
              - string
              - 'null'
            example: unknown = "warn"
          multipart/form-data:
            schema:
              $ref: '#/components/schemas/FileParts'
          text/plain:
            schema:
              type:
              - string
              - 'null'
        required: true
      responses:
        '200':
          description: The comparison.
          headers:
            wavegauge-verdict:
              schema:
                type: string
              description: The verdict, in any format.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Comparison'
            text/plain:
              schema:
                type: string
            text/markdown:
              schema:
                type: string
            application/xml:
              schema:
                type: string
            text/csv:
              schema:
                type: string
            application/sarif+json:
              schema:
                type: string
        4XX:
          description: The request is refused. After a 429, Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database cannot be reached. Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
  /v1/projects/{project}/profile:
    get:
      tags:
      - projects
      summary: Get a project's profile.
      operationId: get_profile
      parameters:
      - name: project
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: The profile. It has no launches if none was given.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Profile'
        4XX:
          description: The request is refused. After a 429, Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database cannot be reached. Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
    put:
      tags:
      - projects
      summary: Replace a project's profile.
      description: Every comparison whose head has no profile of its own then uses it. One with no launches removes it.
      operationId: put_profile
      parameters:
      - name: project
        in: path
        required: true
        schema:
          type: string
      - name: commit
        in: query
        description: The commit that was profiled. Unless it was posted to the default branch, the profile is that commit's alone.
        required: false
        schema:
          type: string
      requestBody:
        description: A kernel trace in CSV, or its sums.
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Profile'
          text/csv:
            schema:
              type: string
        required: true
      responses:
        '204':
          description: It is stored.
        4XX:
          description: The request is refused. After a 429, Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database cannot be reached. Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
  /v1/projects/{project}/totals:
    get:
      tags:
      - history
      summary: Sum up a branch's kernels, for each commit and group.
      description: |-
        Rows come oldest first. A page has the newest commits, whole, until there are about `limit` rows: 1,000 by
        default, and 10,000 at most. A partial commit's sums have what it inherits.
      operationId: get_totals
      parameters:
      - name: project
        in: path
        required: true
        schema:
          type: string
      - name: branch
        in: query
        description: By default, the project's default branch.
        required: false
        schema:
          type: string
      - name: since
        in: query
        description: Only commits from this time (RFC 3339) or date on.
        required: false
        schema:
          type: string
      - name: format
        in: query
        description: 'By default json, or csv for `Accept: text/csv`.'
        required: false
        schema:
          type: string
          enum:
          - json
          - csv
      - name: by
        in: query
        description: Any of target, module, variant and template, with commas between. By default, a commit is one group.
        required: false
        schema:
          type: string
      - name: module
        in: query
        description: Only this module.
        required: false
        schema:
          type: string
      - name: target
        in: query
        description: Only this target.
        required: false
        schema:
          type: string
      - name: variant
        in: query
        description: Only this variant.
        required: false
        schema:
          type: string
      - name: cursor
        in: query
        description: The `next_cursor` of the page before.
        required: false
        schema:
          type: string
      - name: limit
        in: query
        description: The page's size. Each list has its own default and maximum.
        required: false
        schema:
          type: integer
          format: u-int32
          minimum: 1
      - name: wait
        in: query
        description: Seconds to wait for jobs to finish.
        required: false
        schema:
          type: number
          format: double
          maximum: 300
          minimum: 0
      responses:
        '200':
          description: The sums.
          headers:
            wavegauge-next-cursor:
              schema:
                type:
                - string
                - 'null'
              description: '`next_cursor`, for CSV.'
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Totals'
            text/csv:
              schema:
                type: string
        4XX:
          description: The request is refused. After a 429, Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database cannot be reached. Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
  /v1/projects/{project}/trends:
    get:
      tags:
      - history
      summary: Get kernels' figures along a branch.
      description: |-
        Points come oldest first: by ancestry, then commit time, then first upload. A page has the newest
        commits, whole, until there are `limit` points: 10,000 by default, and 100,000 at most.
      operationId: get_trend
      parameters:
      - name: project
        in: path
        required: true
        schema:
          type: string
      - name: branch
        in: query
        description: By default, the project's default branch.
        required: false
        schema:
          type: string
      - name: since
        in: query
        description: Only commits from this time (RFC 3339) or date on.
        required: false
        schema:
          type: string
      - name: format
        in: query
        description: 'By default json, or csv for `Accept: text/csv`.'
        required: false
        schema:
          type: string
          enum:
          - json
          - csv
      - name: module
        in: query
        description: Only this module.
        required: false
        schema:
          type: string
      - name: kernel
        in: query
        description: Only the kernel with this symbol or demangled name. It is followed through renames and moves.
        required: false
        schema:
          type: string
      - name: target
        in: query
        description: Only this target.
        required: false
        schema:
          type: string
      - name: variant
        in: query
        description: Only this variant.
        required: false
        schema:
          type: string
      - name: functions
        in: query
        description: Include device functions. One that `kernel` names is always included.
        required: false
        schema:
          type: boolean
      - name: cursor
        in: query
        description: The `next_cursor` of the page before.
        required: false
        schema:
          type: string
      - name: limit
        in: query
        description: The page's size. Each list has its own default and maximum.
        required: false
        schema:
          type: integer
          format: u-int32
          minimum: 1
      - name: wait
        in: query
        description: Seconds to wait for jobs to finish.
        required: false
        schema:
          type: number
          format: double
          maximum: 300
          minimum: 0
      responses:
        '200':
          description: The points.
          headers:
            wavegauge-next-cursor:
              schema:
                type:
                - string
                - 'null'
              description: '`next_cursor`, for CSV.'
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Trend'
            text/csv:
              schema:
                type: string
        4XX:
          description: The request is refused. After a 429, Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database cannot be reached. Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
  /v1/targets:
    get:
      tags:
      - analysis
      summary: List the processors.
      operationId: list_targets
      responses:
        '200':
          description: Every processor.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/TargetList'
        4XX:
          description: The request is refused. After a 429, Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database cannot be reached. Retry-After says when to try again.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - {}
components:
  schemas:
    Accesses:
      type: object
      description: Memory instructions, other than of scratch.
      properties:
        atomics:
          type: integer
          format: u-int32
          description: 'Those that the hardware does in one instruction: any but compare-and-swap.'
          default: 0
          minimum: 0
        flat:
          type: integer
          format: u-int32
          description: '`flat_*`, whose address may be of any memory.'
          default: 0
          minimum: 0
        lds_reads:
          $ref: '#/components/schemas/Widths'
          default:
          - 0
          - 0
          - 0
          - 0
          - 0
          - 0
        lds_writes:
          $ref: '#/components/schemas/Widths'
          default:
          - 0
          - 0
          - 0
          - 0
          - 0
          - 0
        loads:
          $ref: '#/components/schemas/Widths'
          default:
          - 0
          - 0
          - 0
          - 0
          - 0
          - 0
        stores:
          $ref: '#/components/schemas/Widths'
          default:
          - 0
          - 0
          - 0
          - 0
          - 0
          - 0
    Advice:
      type: object
      required:
      - functions
      properties:
        functions:
          type: array
          items:
            $ref: '#/components/schemas/KernelAdvice'
    AdviceOption:
      type: object
      required:
      - change
      - basis
      - likely
      - source
      - costs
      properties:
        attribute:
          type:
          - array
          - 'null'
          items:
            type: string
          description: The function attribute of LLVM IR that does it, as a key and a value. Null if there is none.
        basis:
          $ref: '#/components/schemas/Basis'
          description: Measured only if the change was compiled.
        change:
          $ref: '#/components/schemas/KernelChange'
        costs:
          type: array
          items:
            type: string
          description: What it may cost in speed, and what it takes for granted.
        likely:
          type: boolean
          description: The figures are within the forecast's range, but so are some that do not help.
        scratch_bytes:
          type:
          - integer
          - 'null'
          format: u-int32
          minimum: 0
        source:
          type: string
          description: What to write, in the kernel's language.
        total_vgprs:
          type:
          - integer
          - 'null'
          format: u-int32
          minimum: 0
        vgpr_spills:
          type:
          - integer
          - 'null'
          format: u-int32
          minimum: 0
        waves:
          type:
          - integer
          - 'null'
          format: u-int32
          description: The figures that it leads to. Null for a change that was neither modelled nor compiled.
          minimum: 0
    Baseline:
      type: object
      description: The ancestor that stands in for a base that the request did not name.
      required:
      - commit
      - branch
      - skipped
      - skipped_commits
      properties:
        branch:
          type: string
          description: 'The branch that it was looked for on: the one that the head is to be merged into, else the default.'
        commit:
          type: string
        skipped:
          type: integer
          format: u-int32
          description: Nearer ancestors on that branch that had no complete results.
          minimum: 0
        skipped_commits:
          type: array
          items:
            type: string
          description: Their ids, nearest first. What one of them has results for, the base takes from it.
    Basis:
      type: string
      enum:
      - measured
      - predicted
    Batch:
      type: object
      required:
      - modules
      properties:
        modules:
          type: array
          items:
            $ref: '#/components/schemas/BatchModule'
          maxItems: 1000
        run:
          type:
          - string
          - 'null'
          description: The run of a shard that posts them, as `begin` named it.
      additionalProperties: false
    BatchJobs:
      type: object
      required:
      - jobs
      properties:
        jobs:
          type: array
          items:
            type: integer
            format: int64
          description: Each module's job.
    BatchModule:
      type: object
      required:
      - name
      - files
      properties:
        compiler:
          type:
          - string
          - 'null'
        files:
          type: array
          items:
            type: string
          description: Each file, in base64.
          minItems: 1
        name:
          type: string
        options:
          type: object
          description: 'An upload''s options of analysis, such as `{"target": "gfx942"}`.'
        variant:
          type:
          - string
          - 'null'
      additionalProperties: false
    BlockPressure:
      type: object
      required:
      - block
      - loop_depth
      - first
      - instructions
      - pressure
      - registers
      properties:
        block:
          type: integer
          format: u-int32
          description: The N of `bb.N`.
          minimum: 0
        first:
          type: integer
          description: The index of its first instruction.
          minimum: 0
        instructions:
          type: integer
          minimum: 0
        loop_depth:
          type: integer
          format: u-int32
          minimum: 0
        pressure:
          $ref: '#/components/schemas/Pressure'
          description: Each bank's highest figure.
        registers:
          type: integer
          format: u-int32
          minimum: 0
    Branch:
      type: object
      required:
      - name
      - head
      - updated_at
      properties:
        head:
          type: string
          description: The commit that the branch points at.
        name:
          type: string
        updated_at:
          type: string
          format: date-time
          description: When a commit was last added.
    BranchList:
      type: object
      required:
      - branches
      properties:
        branches:
          type: array
          items:
            $ref: '#/components/schemas/Branch'
        next_cursor:
          type:
          - string
          - 'null'
    BusyUnit:
      type: string
      enum:
      - matrix
      - valu
      - lds
      - vmem
      - salu
    Callee:
      type: object
      description: A function that a kernel reaches, and that takes more VGPRs than the kernel's own code.
      required:
      - name
      - display_name
      - total_vgprs
      - caller_vgprs
      properties:
        caller_vgprs:
          type: integer
          format: u-int32
          description: What the kernel's own code takes.
          minimum: 0
        display_name:
          type: string
        name:
          type: string
        total_vgprs:
          type: integer
          format: u-int32
          minimum: 0
    CalleePeak:
      type: object
      description: The peak of the function that `function.callee` names. Its lines are that function's.
      required:
      - peak
      - live
      properties:
        base_registers:
          type:
          - integer
          - 'null'
          format: u-int32
          description: Its peak in the base, if that has the function.
          minimum: 0
        live:
          type: array
          items:
            $ref: '#/components/schemas/LiveValue'
          description: Largest first.
        peak:
          $ref: '#/components/schemas/Instruction'
    Cause:
      type: string
      description: Gravest first.
      enum:
      - cannot-launch
      - spills
      - occupancy
      - budget
      - matrix-lost
      - waterfall
      - atomic-loop
      - loop-scratch
      - pipelining-lost
      - narrower-loads
      - loop-cycles
      - loop-sgpr-spills
      - flat-access
      - accumulator-copies
      - became-stub
    Change:
      type: object
      required:
      - commit
      - time
      - previous
      - skipped
      - module
      - target
      - kernel
      - basis
      - previous_basis
      - figures
      properties:
        basis:
          type: string
        commit:
          type: string
          description: The first commit with the new figures.
        compiler:
          type:
          - string
          - 'null'
        figures:
          type: array
          items:
            $ref: '#/components/schemas/FigureChange'
        kernel:
          type: string
        module:
          type: string
        previous:
          type: string
          description: The last commit with the old ones.
        previous_basis:
          type: string
        previous_compiler:
          type:
          - string
          - 'null'
        skipped:
          type: integer
          description: Commits between the two that have no figures for the kernel. Any of them may be the cause.
          minimum: 0
        target:
          type: string
        time:
          type: string
          format: date-time
        variant:
          type:
          - string
          - 'null'
    ChangedInput:
      type: object
      required:
      - input
      - base
      - head
      properties:
        base:
          type: integer
          format: u-int32
          minimum: 0
        head:
          type: integer
          format: u-int32
          minimum: 0
        input:
          $ref: '#/components/schemas/InputKind'
    Changes:
      type: object
      required:
      - changes
      - pending
      properties:
        changes:
          type: array
          items:
            $ref: '#/components/schemas/Change'
          description: Oldest first.
        pending:
          type: integer
          description: Results that were left out, because they are being analysed.
          minimum: 0
    CommitDetail:
      allOf:
      - $ref: '#/components/schemas/CommitSummary'
      - type: object
        required:
        - modules
        properties:
          modules:
            type: array
            items:
              $ref: '#/components/schemas/Slot'
            description: Every slot, with those that a partial commit inherits.
    CommitFacts:
      type: object
      description: What is left out stays as it is.
      properties:
        ancestry:
          type:
          - array
          - 'null'
          items:
            type: string
          description: The first parent, its first parent, and so on.
          maxItems: 10000
        before:
          type:
          - string
          - 'null'
          description: The commit that `branch` pointed at before the push, which this one is then held against.
        begin:
          oneOf:
          - $ref: '#/components/schemas/ShardRun'
            description: A run that begins now. The commit is not complete until this run is, even if it was before.
          - type: 'null'
        branch:
          type:
          - string
          - 'null'
          description: A branch that the commit was pushed to.
          maxLength: 512
          minLength: 1
        committed_at:
          type:
          - string
          - 'null'
          format: date-time
        default_branch:
          type:
          - string
          - 'null'
          description: The repository's default branch. It becomes the project's, unless that was set with `PATCH`.
          maxLength: 512
          minLength: 1
        merge_base:
          type:
          - string
          - 'null'
          description: Its merge base with `target_branch`, or with the default branch. It counts as on that branch, posted to it or not.
        merged:
          type:
          - array
          - 'null'
          items:
            type: array
            items:
              type: string
          description: 'Merges among its ancestors, and the commits that they brought in: each one''s id, then its parents''.'
          maxItems: 10000
        origin_head:
          type:
          - string
          - 'null'
          description: The branch that the clone's `origin/HEAD` names. It becomes the default branch if nothing else has named one.
          maxLength: 512
          minLength: 1
        parents:
          type:
          - array
          - 'null'
          items:
            type: string
          description: The first parent first.
          maxItems: 100
        partial:
          type:
          - boolean
          - 'null'
          description: The slots that the commit omits are its baseline's.
        policy:
          type:
          - string
          - 'null'
          description: The text of its `wavegauge.toml`. Whatever judges the commit uses it, unless given another.
        pushed_at:
          type:
          - string
          - 'null'
          format: date-time
          description: When `branch` was set to this commit. With it, a force-push can move the branch to an older commit.
        shards:
          type:
          - integer
          - 'null'
          format: u-int32
          description: How many shards must say that they are complete before the commit is.
          maximum: 10000
          minimum: 0
        target_branch:
          type:
          - string
          - 'null'
          description: The branch that the commit's pull or merge request targets.
          maxLength: 512
          minLength: 1
        unchanged:
          type:
          - array
          - 'null'
          items:
            type: string
          description: Ancestors that touch none of the policy's `[baseline] sources`. One that has no results stands for its parent.
          maxItems: 10000
      additionalProperties: false
      examples:
      - partial: false
    CommitList:
      type: object
      required:
      - commits
      properties:
        commits:
          type: array
          items:
            $ref: '#/components/schemas/CommitSummary'
        next_cursor:
          type:
          - string
          - 'null'
    CommitStatus:
      type: string
      enum:
      - empty
      - uploading
      - analyzing
      - failed
      - complete
    CommitSummary:
      type: object
      required:
      - commit
      - status
      - parents
      - branches
      - partial
      - completed_shards
      - open_shards
      - slots
      - pending
      - failed
      properties:
        branches:
          type: array
          items:
            type: string
          description: The branches that it was posted to.
        commit:
          type: string
        committed_at:
          type:
          - string
          - 'null'
          format: date-time
        completed_shards:
          type: array
          items:
            type: string
        failed:
          type: integer
          format: int64
        open_shards:
          type: array
          items:
            type: string
          description: Shards with a run that has begun and is not complete.
        parents:
          type: array
          items:
            type: string
        partial:
          type: boolean
        pending:
          type: integer
          format: int64
          description: Those of them that have yet to be analysed.
        shards:
          type:
          - integer
          - 'null'
          format: int32
          description: How many shards it expects.
        slots:
          type: integer
          format: int64
          description: Slots that were posted to this commit itself.
        status:
          $ref: '#/components/schemas/CommitStatus'
        time:
          type:
          - string
          - 'null'
          format: date-time
          description: The commit time, else the time of the first upload.
        uploaded_at:
          type:
          - string
          - 'null'
          format: date-time
          description: Null for a commit that is only known as another's ancestor.
    Comparison:
      type: object
      required:
      - verdict
      - compiler_changes
      - inferred_renames
      - reasons
      - warnings
      - looser_policy
      - coverage
      - summary
      - totals
      - targets
      - kernels
      properties:
        base:
          type:
          - string
          - 'null'
          description: Null if no baseline was found.
        baseline:
          oneOf:
          - $ref: '#/components/schemas/Baseline'
            description: How the base was found. Null if the request named it.
          - type: 'null'
        basis:
          oneOf:
          - $ref: '#/components/schemas/ComparisonBasis'
            description: Null if there are no kernels.
          - type: 'null'
        compiler_changes:
          type: array
          items:
            $ref: '#/components/schemas/CompilerChange'
        coverage:
          $ref: '#/components/schemas/Coverage'
        groups:
          type:
          - array
          - 'null'
          items:
            $ref: '#/components/schemas/ComparisonGroup'
          description: The listed kernels by template, worst first. Present on request.
        head:
          type:
          - string
          - 'null'
        inferred_renames:
          type: array
          items:
            $ref: '#/components/schemas/InferredRename'
          description: The edits to their names by which kernels were paired that no rule of the policy pairs.
        kernels:
          type: array
          items:
            $ref: '#/components/schemas/ComparisonRow'
          description: Worst first.
        looser_policy:
          type: array
          items:
            type: string
          description: How the head's policy lets more through than the base's. Empty if the base's is not known.
        reasons:
          type: array
          items:
            $ref: '#/components/schemas/Reason'
          description: Why the comparison cannot pass, whether or not a kernel regressed.
        summary:
          $ref: '#/components/schemas/ComparisonSummary'
        targets:
          type: array
          items:
            $ref: '#/components/schemas/TargetSummary'
          description: The same two for each target, the worst first. These totals have former stubs too.
        totals:
          type: array
          items:
            $ref: '#/components/schemas/Total'
        verdict:
          $ref: '#/components/schemas/Verdict'
        warnings:
          type: array
          items:
            $ref: '#/components/schemas/Reason'
          description: What deserves a look but does not bear on the verdict.
    ComparisonBasis:
      type: string
      enum:
      - measured
      - predicted
      - mixed
    ComparisonFormat:
      type: string
      enum:
      - json
      - text
      - markdown
      - junit
      - csv
      - sarif
    ComparisonGroup:
      type: object
      description: The instances of one template that fared alike on one target.
      required:
      - template
      - target
      - status
      - causes
      - kernels
      - worst
      - changes
      properties:
        causes:
          type: array
          items:
            $ref: '#/components/schemas/Cause'
          description: Those of any of its kernels.
        changes:
          type: string
          description: What changed in that one, in words.
        kernels:
          type: integer
          format: u-int32
          minimum: 0
        status:
          $ref: '#/components/schemas/KernelStatus'
        target:
          type: string
        template:
          type: string
          description: The demangled name without its template arguments.
        variant:
          type:
          - string
          - 'null'
        worst:
          type: string
          description: The symbol of the one that fared worst.
    ComparisonRow:
      type: object
      required:
      - module
      - name
      - target
      - status
      - causes
      - noted
      - doubts
      - over_budget
      properties:
        base:
          oneOf:
          - $ref: '#/components/schemas/FunctionReport'
          - type: 'null'
        causes:
          type: array
          items:
            $ref: '#/components/schemas/Cause'
        changed_inputs:
          type: array
          items:
            $ref: '#/components/schemas/ChangedInput'
          description: What it was built with that differs, such as its launch bound.
        compilers:
          type:
          - array
          - 'null'
          items:
            type: string
          description: The compiler before and after, if the kernel changed and that did too.
        cure:
          oneOf:
          - $ref: '#/components/schemas/AdviceOption'
            description: The best change that would undo a regression in MIR. Only the worst few rows are looked into.
          - type: 'null'
        doubts:
          type: array
          items:
            type: string
          description: The codes of the reasons or warnings that are about this kernel.
        gains:
          type: array
          items:
            type: string
          description: What a kernel that got worse has gained in exchange.
        harm:
          type: array
          items:
            type: string
          description: Each of `noted` in words, with its source line and its usual cure.
        head:
          oneOf:
          - $ref: '#/components/schemas/FunctionReport'
          - type: 'null'
        module:
          type: string
        moved_from:
          type:
          - string
          - 'null'
          description: The kernel's module in the base, if it was another.
        name:
          type: string
        noted:
          type: array
          items:
            $ref: '#/components/schemas/Cause'
          description: Harm to its code. What the policy gates on is among the causes too.
        over_budget:
          type: array
          items:
            type: string
          description: The budgets that the kernel breaks, in words.
        possible_causes:
          type: array
          items:
            $ref: '#/components/schemas/Cause'
          description: What a failing kernel may have regressed in too, although that is not certain.
        renamed_from:
          type:
          - string
          - 'null'
        share_percent:
          type:
          - number
          - 'null'
          format: double
          description: Of the GPU time in the profile, if there is one and it tells this kernel from the others.
        source:
          oneOf:
          - $ref: '#/components/schemas/SourceLine'
            description: The source line of the harm that is its first cause. Or, for those rows too, where the head's pressure peaks.
          - type: 'null'
        status:
          $ref: '#/components/schemas/KernelStatus'
        target:
          type: string
        variant:
          type:
          - string
          - 'null'
        waived:
          type:
          - string
          - 'null'
          description: Why this regression does not fail the gate.
        worse_at:
          type: array
          items:
            type: array
            items:
              type: integer
              format: u-int32
              minimum: 0
          description: The runs of workgroup sizes, first and last, at which occupancy fell, if it did not fall at all of them.
    ComparisonSummary:
      type: object
      description: Kernels by status.
      required:
      - regressed
      - improved
      - changed
      - unchanged
      - added
      - removed
      - uncompared
      - waived
      properties:
        added:
          type: integer
          format: u-int32
          minimum: 0
        changed:
          type: integer
          format: u-int32
          minimum: 0
        improved:
          type: integer
          format: u-int32
          minimum: 0
        regressed:
          type: integer
          format: u-int32
          minimum: 0
        removed:
          type: integer
          format: u-int32
          minimum: 0
        unchanged:
          type: integer
          format: u-int32
          minimum: 0
        uncompared:
          type: integer
          format: u-int32
          minimum: 0
        waived:
          type: integer
          format: u-int32
          description: Those of `regressed` that the policy keeps from failing the gate.
          minimum: 0
    CompiledLoop:
      type: object
      description: A side is null for a loop that only the other has, and `base` also if no base was given.
      properties:
        base:
          oneOf:
          - $ref: '#/components/schemas/LoopReport'
          - type: 'null'
        head:
          oneOf:
          - $ref: '#/components/schemas/LoopReport'
          - type: 'null'
        listed:
          type:
          - integer
          - 'null'
          description: The place among `loops` of the one that became `head`.
          minimum: 0
    CompilerChange:
      type: object
      required:
      - base
      - head
      - modules
      properties:
        base:
          type: string
        head:
          type: string
        modules:
          type: integer
          format: u-int32
          description: How many slots changed from the one compiler to the other.
          minimum: 0
    Coverage:
      type: object
      description: What the comparison looked at, and what it could not.
      required:
      - base_files
      - head_files
      - modules
      - judged
      - not_judged
      - without_base
      properties:
        base_files:
          $ref: '#/components/schemas/Files'
        head_files:
          $ref: '#/components/schemas/Files'
        judged:
          type: integer
          format: u-int32
          description: The head's kernels that were held against the base's, with no doubt left.
          minimum: 0
        modules:
          type: integer
          format: u-int32
          description: The head's modules, once for each target and variant.
          minimum: 0
        not_judged:
          type: integer
          format: u-int32
          description: With the base's kernels of a module for which the head has no result.
          minimum: 0
        without_base:
          type: integer
          format: u-int32
          description: The rest of the head's kernels, which the base lacks.
          minimum: 0
    Cycles:
      type: object
      description: |-
        One iteration of one wave, along the path with the most matrix and memory work, and of those the quickest.
        An inner loop counts once.
      required:
      - units
      - bound
      - instructions
      - matrix_operations
      - bytes
      properties:
        bound:
          $ref: '#/components/schemas/BusyUnit'
          description: The busiest unit. Its cycles are a floor on the iteration's time.
        bytes:
          type: integer
          format: u-int32
          description: 'For a lane: loaded from global memory, or if there are none, read from LDS, or else stored.'
          minimum: 0
        instructions:
          type: integer
          format: u-int32
          description: What the path has.
          minimum: 0
        matrix_operations:
          type: integer
          format: u-int64
          minimum: 0
        units:
          $ref: '#/components/schemas/UnitCycles'
    DiffRow:
      type: object
      required:
      - same
      properties:
        base:
          oneOf:
          - $ref: '#/components/schemas/Instruction'
          - type: 'null'
        head:
          oneOf:
          - $ref: '#/components/schemas/Instruction'
          - type: 'null'
        same:
          type: boolean
          description: The two differ in no more than register numbers and addresses.
    Excluded:
      type: object
      required:
      - path
      - module
      - rule
      properties:
        module:
          type: string
          description: The name that its module would have.
        path:
          type: string
          description: From the build's root.
        rule:
          type: string
          description: The pattern or the flag that matched.
    Explanation:
      type: object
      description: 'Without instructions that can be read there is no pressure: `peak` and `at` are null, and the lists that need them are empty.'
      required:
      - function
      - functions
      - unread
      - file
      - of_code
      - thresholds
      - live
      - source_lines
      - passes
      - loops
      - compiled_loops
      - spills
      - blocks
      - profile
      - instructions
      properties:
        at:
          oneOf:
          - $ref: '#/components/schemas/Instruction'
            description: 'The instruction that `live` is about: the peak, unless another was asked for.'
          - type: 'null'
        base:
          oneOf:
          - $ref: '#/components/schemas/PeakDifference'
            description: Null if no base was given.
          - type: 'null'
        blocks:
          type: array
          items:
            $ref: '#/components/schemas/BlockPressure'
        budget:
          type:
          - integer
          - 'null'
          format: u-int32
          description: The most of them that the allocator may use before it spills. Null without MIR.
          minimum: 0
        callee:
          oneOf:
          - $ref: '#/components/schemas/CalleePeak'
            description: Null unless a callee sets the function's VGPRs, and its instructions can be read.
          - type: 'null'
        compiled_loops:
          type: array
          items:
            $ref: '#/components/schemas/CompiledLoop'
          description: The loops that a comparison judges, measured or predicted as `function` is, each beside the base's.
        curves:
          oneOf:
          - $ref: '#/components/schemas/OccupancyCurves'
            description: Null at the `generic` stage.
          - type: 'null'
        doubt:
          type:
          - string
          - 'null'
          description: Why the live registers and loops may be wrong.
        file:
          $ref: '#/components/schemas/RegisterFile'
          description: The registers whose peak this is about.
        function:
          $ref: '#/components/schemas/FunctionReport'
          description: The function's entry in its module's report.
        functions:
          type: array
          items:
            $ref: '#/components/schemas/FunctionName'
          description: All the module's functions.
        instructions:
          type: array
          items:
            $ref: '#/components/schemas/Instruction'
          description: In layout order, without debug instructions and bundle headers.
        live:
          type: array
          items:
            $ref: '#/components/schemas/LiveValue'
          description: Largest first.
        loops:
          type: array
          items:
            $ref: '#/components/schemas/LoopPressure'
          description: Those of `instructions`, in the order of the code. MIR from before allocation has no spills in them yet.
        of_code:
          type: boolean
          description: The instructions are a binary's, not the MIR's.
        overridden_target:
          type:
          - string
          - 'null'
          description: The processor that the files name, where the options named another.
        passes:
          type: array
          items:
            $ref: '#/components/schemas/PeakMove'
          description: The passes that moved the peak, in order.
        peak:
          oneOf:
          - $ref: '#/components/schemas/Instruction'
          - type: 'null'
        profile:
          type: array
          items:
            type: integer
            format: u-int32
            minimum: 0
          description: The `registers` of every instruction, whatever page of them was asked for.
        shed:
          oneOf:
          - $ref: '#/components/schemas/Shed'
            description: With the VGPRs that are spilled. Null if no more waves can be had.
          - type: 'null'
        source_lines:
          type: array
          items:
            $ref: '#/components/schemas/SourceLinePressure'
          description: Those that define the most of `live` first.
        spills:
          type: array
          items:
            $ref: '#/components/schemas/SpillSlot'
          description: Those that are used in the deepest loops first.
        thresholds:
          type: array
          items:
            $ref: '#/components/schemas/OccupancyStep'
          description: The most of them that each occupancy allows, fewest first.
        to_stop_spilling:
          type:
          - integer
          - 'null'
          format: u-int32
          description: How many fewer live VGPRs would end the spills. Null if there are none.
          minimum: 0
        unread:
          type: array
          items:
            type: string
          description: Device code that the files hold or name and that was not read, a sentence for each piece.
    FigureChange:
      type: object
      required:
      - figure
      properties:
        figure:
          type: string
          description: As a trend's points name it.
        from:
          type:
          - integer
          - 'null'
          format: int64
        to:
          type:
          - integer
          - 'null'
          format: int64
    Figures:
      type: object
      description: What is not known is null.
      properties:
        agpr_pressure:
          type:
          - integer
          - 'null'
          format: int64
        agprs:
          type:
          - integer
          - 'null'
          format: int64
        atomic_loops:
          type:
          - integer
          - 'null'
          format: int64
        dynamic_lds_bytes:
          type:
          - integer
          - 'null'
          format: int64
        instructions:
          type:
          - integer
          - 'null'
          format: int64
        lds_bytes:
          type:
          - integer
          - 'null'
          format: int64
        lds_instructions:
          type:
          - integer
          - 'null'
          format: int64
        load_bytes:
          type:
          - integer
          - 'null'
          format: int64
        loads:
          type:
          - integer
          - 'null'
          format: int64
        loop_accumulator_copies:
          type:
          - integer
          - 'null'
          format: int64
        loop_barriers:
          type:
          - integer
          - 'null'
          format: int64
        loop_cover_percent:
          type:
          - integer
          - 'null'
          format: int64
        loop_cycles:
          type:
          - integer
          - 'null'
          format: int64
        loop_flat:
          type:
          - integer
          - 'null'
          format: int64
        loop_instructions:
          type:
          - integer
          - 'null'
          format: int64
        loop_lds:
          type:
          - integer
          - 'null'
          format: int64
        loop_lds_cycles:
          type:
          - integer
          - 'null'
          format: int64
        loop_load_bytes:
          type:
          - integer
          - 'null'
          format: int64
        loop_loads:
          type:
          - integer
          - 'null'
          format: int64
        loop_matrix:
          type:
          - integer
          - 'null'
          format: int64
        loop_matrix_cycles:
          type:
          - integer
          - 'null'
          format: int64
        loop_salu_cycles:
          type:
          - integer
          - 'null'
          format: int64
        loop_scratch:
          type:
          - integer
          - 'null'
          format: int64
        loop_sgpr_spills:
          type:
          - integer
          - 'null'
          format: int64
        loop_valu_cycles:
          type:
          - integer
          - 'null'
          format: int64
        loop_vmem_cycles:
          type:
          - integer
          - 'null'
          format: int64
        loop_waits:
          type:
          - integer
          - 'null'
          format: int64
        loops:
          type:
          - integer
          - 'null'
          format: int64
        matrix_instructions:
          type:
          - integer
          - 'null'
          format: int64
        scratch_bytes:
          type:
          - integer
          - 'null'
          format: int64
        scratch_instructions:
          type:
          - integer
          - 'null'
          format: int64
        sgpr_pressure:
          type:
          - integer
          - 'null'
          format: int64
        sgpr_spills:
          type:
          - integer
          - 'null'
          format: int64
        sgprs:
          type:
          - integer
          - 'null'
          format: int64
        store_bytes:
          type:
          - integer
          - 'null'
          format: int64
        stores:
          type:
          - integer
          - 'null'
          format: int64
        stub:
          type:
          - integer
          - 'null'
          format: int64
        total_vgprs:
          type:
          - integer
          - 'null'
          format: int64
        vgpr_pressure:
          type:
          - integer
          - 'null'
          format: int64
        vgpr_spills:
          type:
          - integer
          - 'null'
          format: int64
        vgprs:
          type:
          - integer
          - 'null'
          format: int64
        waterfall_loops:
          type:
          - integer
          - 'null'
          format: int64
        waves:
          type:
          - integer
          - 'null'
          format: int64
        waves_per_cu:
          type:
          - integer
          - 'null'
          format: int64
    File:
      type: string
      format: binary
      description: 'A file of any kind, told by its contents: MIR, assembly, a code object, a bundle or a launch file.'
    FileParts:
      type: object
      description: One part for each file of the same module.
      required:
      - file
      properties:
        file:
          type: array
          items:
            $ref: '#/components/schemas/File'
    Files:
      type: object
      description: What the search of a build found. All zero where modules were posted one by one.
      properties:
        duplicates:
          type: integer
          format: u-int32
          description: Those of `skipped` whose kernels are in a file that was read.
          default: 0
          minimum: 0
        excluded:
          type: array
          items:
            $ref: '#/components/schemas/Excluded'
          description: Files that hold or may hold AMDGPU code, all or part of which a rule left out.
          default: []
        read:
          type: integer
          format: u-int32
          description: Files that went into a module.
          default: 0
          minimum: 0
        repeats:
          type: object
          description: |-
            For a module, the binaries that only repeat its kernels. Each has the name that its own module would have, with
            its extension.
          default: {}
          additionalProperties:
            type: array
            items:
              type: string
            uniqueItems: true
          propertyNames:
            type: string
        skipped:
          type: integer
          format: u-int32
          description: Files that hold no AMDGPU code, were excluded, or repeat code that was read.
          default: 0
          minimum: 0
        unread:
          type: array
          items:
            $ref: '#/components/schemas/Unread'
          description: Files that hold or may hold AMDGPU code, and were not read.
          default: []
        without_device_code:
          type: integer
          format: u-int32
          description: Those of `skipped` that were read to their end, and hold no AMDGPU code.
          default: 0
          minimum: 0
    Finding:
      type: object
      required:
      - code
      - severity
      - message
      properties:
        code:
          type: string
        line:
          type:
          - integer
          - 'null'
          format: u-int32
          description: A line of the MIR file.
          minimum: 0
        message:
          type: string
        severity:
          $ref: '#/components/schemas/Severity'
        source:
          oneOf:
          - $ref: '#/components/schemas/SourceLine'
            description: Where slow code comes from, if the file has debug information.
          - type: 'null'
    ForecastRange:
      type: object
      description: The least and the most that a forecast allows for each figure.
      required:
      - total_vgprs
      - waves
      - vgpr_spills
      properties:
        total_vgprs:
          type: array
          items:
            type: integer
            format: u-int32
            minimum: 0
        vgpr_spills:
          type: array
          items:
            type: integer
            format: u-int32
            minimum: 0
        waves:
          type: array
          items:
            type: integer
            format: u-int32
            minimum: 0
    FunctionKind:
      type: string
      enum:
      - kernel
      - shader
      - function
    FunctionMix:
      type: object
      required:
      - all
      - scratch_depth
      - basis
      - from_mir
      properties:
        accesses:
          oneOf:
          - $ref: '#/components/schemas/Accesses'
            description: Of all its instructions. Absent from a report that an earlier release stored.
          - type: 'null'
        all:
          $ref: '#/components/schemas/Mix'
        basis:
          $ref: '#/components/schemas/Basis'
        from_mir:
          type: boolean
          description: It was counted in MIR, which has no waits yet.
        in_callees:
          oneOf:
          - $ref: '#/components/schemas/Mix'
            description: Of the functions that it calls, each once. Absent unless it makes calls and all were followed.
          - type: 'null'
        in_loops:
          oneOf:
          - $ref: '#/components/schemas/Mix'
            description: Of the instructions on a cycle of the control flow. Null if a jump could not be followed.
          - type: 'null'
        scratch_depth:
          type: integer
          format: u-int32
          description: The depth of the deepest loop that uses scratch, or 0.
          minimum: 0
    FunctionName:
      type: object
      required:
      - name
      - display_name
      properties:
        display_name:
          type: string
        name:
          type: string
    FunctionReport:
      type: object
      required:
      - name
      - display_name
      - kind
      - target
      - basis
      - lower_bound
      - resources
      - passes
      - findings
      properties:
        basis:
          $ref: '#/components/schemas/Basis'
        callee:
          oneOf:
          - $ref: '#/components/schemas/Callee'
            description: Present if it is a callee that sets the VGPRs.
          - type: 'null'
        callees_fingerprint:
          type:
          - string
          - 'null'
          description: A hash of the device functions in a binary, for a kernel that may call them without showing what they take.
        copies:
          type: integer
          format: u-int32
          description: How many kernels of this name have this code and descriptor, as static kernels of a library may. Absent if 1.
          minimum: 0
        display_name:
          type: string
          description: The symbol demangled, without its parameters.
        findings:
          type: array
          items:
            $ref: '#/components/schemas/Finding'
        fingerprint:
          type:
          - string
          - 'null'
          description: A hash of the function's code that leaves out its name and debug information.
        kind:
          $ref: '#/components/schemas/FunctionKind'
        lds_arguments:
          type:
          - integer
          - 'null'
          format: u-int32
          description: How many LDS pointers the kernel takes, where they are all of its dynamic LDS. The host gives their sizes.
          minimum: 0
        limits:
          oneOf:
          - $ref: '#/components/schemas/PressureLimits'
          - type: 'null'
        loops:
          type:
          - array
          - 'null'
          items:
            $ref: '#/components/schemas/LoopReport'
          description: In the order of the code. Null if the instructions could not be read, or a jump could not be followed.
        lower_bound:
          type: boolean
          description: The figures are a floor, and a finding says why.
        mix:
          oneOf:
          - $ref: '#/components/schemas/FunctionMix'
            description: Null if the instructions could not be read.
          - type: 'null'
        name:
          type: string
          description: The symbol.
        occupancy:
          oneOf:
          - $ref: '#/components/schemas/Occupancy'
            description: Null at the `generic` stage.
          - type: 'null'
        passes:
          type: array
          items:
            $ref: '#/components/schemas/PassReport'
        pressure:
          oneOf:
          - $ref: '#/components/schemas/Pressure'
            description: The peak of the MIR as posted. Null without MIR.
          - type: 'null'
        range:
          oneOf:
          - $ref: '#/components/schemas/ForecastRange'
            description: Where the compiled figures are likely to lie. Null when they are measured.
          - type: 'null'
        resources:
          $ref: '#/components/schemas/Resources'
        scratch:
          type: array
          items:
            $ref: '#/components/schemas/ScratchUse'
          description: What its scratch holds.
        share_percent:
          type:
          - number
          - 'null'
          format: double
          description: Of the GPU time in a profile. Present where `analyze` was given one in which the kernel ran.
        stage:
          oneOf:
          - $ref: '#/components/schemas/Stage'
            description: Null without MIR.
          - type: 'null'
        stub:
          type: boolean
          description: Every path through it traps, as in an instance that its target does not support.
        target:
          $ref: '#/components/schemas/TargetReport'
        tuning:
          $ref: '#/components/schemas/Tuning'
        within_reach:
          oneOf:
          - $ref: '#/components/schemas/WithinReach'
            description: What the lowest-pressure schedule would give. Present on request.
          - type: 'null'
    Handoff:
      type: object
      required:
      - value
      - to_agprs
      - advice
      properties:
        advice:
          type: string
          description: What to do, and where.
        to_agprs:
          type: boolean
          description: It would be better in AGPRs. Otherwise it is cheap to compute again.
        value:
          $ref: '#/components/schemas/LiveValue'
    InferredRename:
      type: object
      description: A part of many demangled names, before and after. Either may be empty.
      required:
      - base
      - head
      - kernels
      properties:
        base:
          type: string
        head:
          type: string
        kernels:
          type: integer
          format: u-int32
          description: How many it paired.
          minimum: 0
    InputKind:
      type: string
      enum:
      - launch_bound
      - waves_per_eu
      - num_warps
      - num_stages
      - matrix_instr_nonkdim
      - wave_size
      - cu_mode
    Instruction:
      type: object
      required:
      - index
      - line
      - block
      - loop_depth
      - text
      - pressure
      - registers
      properties:
        address:
          type:
          - integer
          - 'null'
          format: u-int64
          description: In machine code.
          minimum: 0
        block:
          type: integer
          format: u-int32
          description: The N of `bb.N`.
          minimum: 0
        index:
          type: integer
          description: Its place in `instructions`, from 0.
          minimum: 0
        inlined_at:
          type: array
          items:
            $ref: '#/components/schemas/SourceLine'
          description: The calls that it was inlined at, innermost first. Assembly does not show them.
        line:
          type: integer
          format: u-int32
          description: Its line in the MIR or the assembly. In machine code, its place from 1.
          minimum: 0
        loop_depth:
          type: integer
          format: u-int32
          minimum: 0
        pressure:
          $ref: '#/components/schemas/Pressure'
        registers:
          type: integer
          format: u-int32
          description: The pressure in the explanation's register file.
          minimum: 0
        scratch:
          oneOf:
          - $ref: '#/components/schemas/ScratchAccess'
          - type: 'null'
        source:
          oneOf:
          - $ref: '#/components/schemas/SourceLine'
            description: In the innermost inlined function.
          - type: 'null'
        text:
          type: string
          description: As written, without its debug location, and cut short if it is long.
    InstructionPlace:
      type: object
      required:
      - instruction
      properties:
        instruction:
          type: integer
          format: u-int32
          description: Among the function's, from 0.
          minimum: 0
        source:
          oneOf:
          - $ref: '#/components/schemas/SourceLine'
          - type: 'null'
    Job:
      type: object
      required:
      - id
      - state
      - attempts
      - queued_at
      properties:
        attempts:
          type: integer
          format: int32
          description: How often a worker has started on it.
        error:
          oneOf:
          - $ref: '#/components/schemas/Problem'
            description: Why it failed.
          - type: 'null'
        finished_at:
          type:
          - string
          - 'null'
          format: date-time
        id:
          type: integer
          format: int64
        queued_at:
          type: string
          format: date-time
        started_at:
          type:
          - string
          - 'null'
          format: date-time
        state:
          $ref: '#/components/schemas/JobState'
    JobState:
      type: string
      enum:
      - queued
      - running
      - done
      - failed
    Kernel:
      allOf:
      - $ref: '#/components/schemas/FunctionReport'
      - type: object
        required:
        - module
        properties:
          compiler:
            type:
            - string
            - 'null'
          module:
            type: string
          module_target:
            type:
            - string
            - 'null'
            description: The slot's target.
          variant:
            type:
            - string
            - 'null'
      description: A report's entry, and the slot that it is from.
    KernelAdvice:
      type: object
      required:
      - name
      - display_name
      - basis
      - options
      - handoffs
      - notes
      properties:
        basis:
          $ref: '#/components/schemas/Basis'
        display_name:
          type: string
        handoffs:
          type: array
          items:
            $ref: '#/components/schemas/Handoff'
          description: Values that hold registers across the peak for nothing, largest first. No figure is claimed for them.
        name:
          type: string
        notes:
          type: array
          items:
            type: string
          description: What else bears on it, and what was not tried.
        options:
          type: array
          items:
            $ref: '#/components/schemas/AdviceOption'
          description: Best first. Empty if nothing helps.
        scratch_bytes:
          type:
          - integer
          - 'null'
          format: u-int32
          minimum: 0
        total_vgprs:
          type:
          - integer
          - 'null'
          format: u-int32
          minimum: 0
        vgpr_spills:
          type:
          - integer
          - 'null'
          format: u-int32
          minimum: 0
        waves:
          type:
          - integer
          - 'null'
          format: u-int32
          description: Its figures as it is.
          minimum: 0
    KernelChange:
      oneOf:
      - type: object
        description: The fewest waves per SIMD to ask the compiler for.
        required:
        - waves_per_eu
        properties:
          waves_per_eu:
            type: integer
            format: u-int32
            description: The fewest waves per SIMD to ask the compiler for.
            minimum: 0
      - type: object
        description: A launch bound, or the size to launch with.
        required:
        - workgroup_size
        properties:
          workgroup_size:
            type: integer
            format: u-int32
            description: A launch bound, or the size to launch with.
            minimum: 0
      - type: object
        description: Static and dynamic together.
        required:
        - lds_bytes
        properties:
          lds_bytes:
            type: integer
            format: u-int32
            description: Static and dynamic together.
            minimum: 0
      - type: object
        required:
        - wave_size
        properties:
          wave_size:
            type: integer
            format: u-int32
            minimum: 0
      - type: object
        required:
        - cu_mode
        properties:
          cu_mode:
            type: boolean
      - type: object
        required:
        - schedule
        properties:
          schedule:
            $ref: '#/components/schemas/Schedule'
      - type: object
        description: Compute in a loop what the compiler hoisted out of it. About this many VGPRs hold such values at the peak.
        required:
        - sink_into_loop
        properties:
          sink_into_loop:
            type: integer
            format: u-int32
            description: Compute in a loop what the compiler hoisted out of it. About this many VGPRs hold such values at the peak.
            minimum: 0
      - type: object
        description: Keep the private arrays in registers. Their bytes, if they are known.
        required:
        - private_array
        properties:
          private_array:
            type:
            - integer
            - 'null'
            format: u-int32
            description: Keep the private arrays in registers. Their bytes, if they are known.
            minimum: 0
      - type: object
        required:
        - num_warps
        properties:
          num_warps:
            type: integer
            format: u-int32
            minimum: 0
      - type: object
        required:
        - num_stages
        properties:
          num_stages:
            type: integer
            format: u-int32
            minimum: 0
      - type: object
        required:
        - matrix_instr_nonkdim
        properties:
          matrix_instr_nonkdim:
            type: integer
            format: u-int32
            minimum: 0
      description: One key, with the value to give it.
    KernelList:
      type: object
      required:
      - commit
      - kernels
      properties:
        commit:
          type: string
        kernels:
          type: array
          items:
            $ref: '#/components/schemas/Kernel'
        next_cursor:
          type:
          - string
          - 'null'
    KernelPlace:
      type: object
      description: Where a kernel is on one side.
      required:
      - module
      - target
      - kernel
      properties:
        kernel:
          type: string
        module:
          type: string
        target:
          type: string
        variant:
          type:
          - string
          - 'null'
    KernelStatus:
      type: string
      description: In the order that rows are listed.
      enum:
      - regressed
      - uncompared
      - changed
      - improved
      - added
      - removed
      - unchanged
    Levels:
      type: object
      description: An amount of each resource that bears on occupancy.
      properties:
        lds_bytes:
          type:
          - integer
          - 'null'
          format: u-int32
          minimum: 0
        sgprs:
          type:
          - integer
          - 'null'
          format: u-int32
          minimum: 0
        total_vgprs:
          type:
          - integer
          - 'null'
          format: u-int32
          minimum: 0
        waves:
          type:
          - integer
          - 'null'
          format: u-int32
          minimum: 0
    ListingDiff:
      type: object
      required:
      - base
      - head
      - of_code
      - loops
      - removed
      - added
      - row_count
      - changes
      - rows
      - doubts
      properties:
        added:
          type: integer
          minimum: 0
        base:
          $ref: '#/components/schemas/FunctionReport'
        changes:
          type: array
          items:
            type: integer
            minimum: 0
          description: The row at which each run of changed rows starts.
        doubts:
          type: array
          items:
            type: string
          description: Why the loops or the live registers may be wrong.
        head:
          $ref: '#/components/schemas/FunctionReport'
        loops:
          type: array
          items:
            $ref: '#/components/schemas/LoopPair'
          description: In the order of the listings. A side is null for a loop that only the other has.
        of_code:
          type: boolean
          description: The listings are the binaries', not the MIR's.
        removed:
          type: integer
          description: Instructions that only the base has, and only the head.
          minimum: 0
        row_count:
          type: integer
          description: How many rows there are, whatever page was asked for.
          minimum: 0
        rows:
          type: array
          items:
            $ref: '#/components/schemas/DiffRow'
    LiveValue:
      type: object
      required:
      - name
      - class
      - registers
      - idle_in_loop
      properties:
        class:
          type: string
          description: The register class, or after allocation, `vgpr`, `agpr` or `sgpr`.
        definition:
          oneOf:
          - $ref: '#/components/schemas/Instruction'
            description: Null for a value that the function is entered with.
          - type: 'null'
        idle_in_loop:
          type: boolean
          description: It is live in a loop that neither reads nor writes it.
        last_use:
          oneOf:
          - $ref: '#/components/schemas/Instruction'
          - type: 'null'
        name:
          type: string
          description: Such as `%12` or `$vgpr4_vgpr5`.
        opcode:
          type:
          - string
          - 'null'
          description: The opcode that defines it.
        registers:
          type: integer
          format: u-int32
          description: Its live 32-bit registers. In a difference, those that the other side has no match for.
          minimum: 0
    LoopKind:
      type: string
      enum:
      - waterfall
      - compare-and-swap
    LoopPair:
      type: object
      required:
      - row
      properties:
        base:
          oneOf:
          - $ref: '#/components/schemas/LoopReport'
          - type: 'null'
        head:
          oneOf:
          - $ref: '#/components/schemas/LoopReport'
          - type: 'null'
        row:
          type: integer
          description: The row of its first instruction.
          minimum: 0
    LoopPressure:
      allOf:
      - $ref: '#/components/schemas/LoopReport'
      - type: object
        required:
        - registers
        properties:
          registers:
            type: integer
            format: u-int32
            description: The highest pressure from its first instruction to its last.
            minimum: 0
          source:
            oneOf:
            - $ref: '#/components/schemas/SourceLine'
              description: That of the loop's own statement, in the function that has it.
            - type: 'null'
    LoopReport:
      type: object
      required:
      - depth
      - first
      - last
      - mix
      properties:
        accesses:
          $ref: '#/components/schemas/Accesses'
        accumulator_copies:
          type: integer
          format: u-int32
          description: Between VGPRs and AGPRs.
          minimum: 0
        cycles:
          oneOf:
          - $ref: '#/components/schemas/Cycles'
            description: Absent if it holds over seven levels of loops, or an earlier release stored it.
          - type: 'null'
        depth:
          type: integer
          format: u-int32
          description: 1 for an outermost loop.
          minimum: 0
        first:
          type: integer
          format: u-int32
          description: The places of its first and last instructions among the function's, from 0.
          minimum: 0
        kind:
          oneOf:
          - $ref: '#/components/schemas/LoopKind'
            description: Present for a loop that stands for one instruction.
          - type: 'null'
        last:
          type: integer
          format: u-int32
          minimum: 0
        lds_waits:
          oneOf:
          - $ref: '#/components/schemas/Waits'
            description: The same for its reads of LDS.
          - type: 'null'
        load_waits:
          oneOf:
          - $ref: '#/components/schemas/Waits'
            description: Absent if it loads nothing from global memory, or is in MIR, which has no waits yet.
          - type: 'null'
        matrix_operations:
          type: integer
          format: u-int64
          description: The multiply-adds of its matrix instructions, for the wave.
          minimum: 0
        mix:
          $ref: '#/components/schemas/Mix'
          description: With the loops inside it, as are `accesses` and the counts after it.
        place:
          oneOf:
          - $ref: '#/components/schemas/InstructionPlace'
            description: 'In a hot loop: its first vector instruction that runs below full rate, or else its last instruction.'
          - type: 'null'
        sgpr_spills:
          type: integer
          format: u-int32
          description: Reads and writes of the VGPR lanes that hold spilled SGPRs.
          minimum: 0
        weight:
          type: integer
          format: u-int32
          description: A guess at its part in the run time, where the function's hot loop has 100. Absent if 0.
          minimum: 0
    Mix:
      type: object
      description: Counts of instructions, not weighted by how often they run. No instruction is of two kinds.
      required:
      - instructions
      - matrix
      - lds
      - scratch
      - loads
      - load_bytes
      - stores
      - store_bytes
      - valu
      - salu
      - waits
      - barriers
      - branches
      properties:
        barriers:
          type: integer
          format: u-int32
          minimum: 0
        branches:
          type: integer
          format: u-int32
          description: Calls are among them.
          minimum: 0
        instructions:
          type: integer
          format: u-int32
          minimum: 0
        lds:
          type: integer
          format: u-int32
          minimum: 0
        load_bytes:
          type: integer
          format: u-int32
          description: What those move for a lane.
          minimum: 0
        loads:
          type: integer
          format: u-int32
          description: Of other vector memory.
          minimum: 0
        matrix:
          type: integer
          format: u-int32
          description: MFMA, SMFMAC, WMMA and SWMMAC.
          minimum: 0
        salu:
          type: integer
          format: u-int32
          minimum: 0
        scratch:
          type: integer
          format: u-int32
          description: Loads and stores of the private segment.
          minimum: 0
        store_bytes:
          type: integer
          format: u-int32
          minimum: 0
        stores:
          type: integer
          format: u-int32
          description: Atomics are among them.
          minimum: 0
        valu:
          type: integer
          format: u-int32
          minimum: 0
        waits:
          type: integer
          format: u-int32
          minimum: 0
    Occupancy:
      type: object
      required:
      - waves
      - min_waves
      - hardware_waves
      - limited_by
      properties:
        hardware_waves:
          type: integer
          format: u-int32
          description: The most that the processor holds on a SIMD.
          minimum: 0
        headroom:
          oneOf:
          - $ref: '#/components/schemas/Levels'
            description: What may be added before a workgroup is lost, or if their size is not known, a wave.
          - type: 'null'
        limited_by:
          type: array
          items:
            type: string
          description: '`vgpr`, `sgpr`, `lds`, `workgroup-size`, `waves-per-eu` or `hardware`.'
        min_waves:
          type: integer
          format: u-int32
          description: The same at the worst workgroup size allowed.
          minimum: 0
        next_level:
          oneOf:
          - $ref: '#/components/schemas/Levels'
            description: What to get down to for more waves, in whole workgroups of the known size or the launch bound. Null if no more can be had.
          - type: 'null'
        register_waves:
          type:
          - integer
          - 'null'
          format: u-int32
          description: The waves that a SIMD has registers for, whatever the workgroups need.
          minimum: 0
        waves:
          type: integer
          format: u-int32
          description: Waves on the fullest SIMD, at the best workgroup size allowed. 0 if the kernel cannot launch.
          minimum: 0
        waves_per_cu:
          type:
          - integer
          - 'null'
          format: u-int32
          description: Whole workgroups under every limit.
          minimum: 0
        workgroup_size:
          type:
          - integer
          - 'null'
          format: u-int32
          description: Null when the size is only known as a range.
          minimum: 0
        workgroup_sizes:
          type:
          - array
          - 'null'
          items:
            type: integer
            format: u-int32
            minimum: 0
          description: The least and the greatest size that the kernel allows.
        workgroups_per_cu:
          type:
          - integer
          - 'null'
          format: u-int32
          description: In WGP mode, a CU here is the pair that a workgroup can spread over.
          minimum: 0
    OccupancyCurve:
      type: object
      required:
      - steps
      properties:
        amount:
          type:
          - integer
          - 'null'
          format: u-int32
          description: The kernel's own amount. Null for a workgroup size that is only known as a range.
          minimum: 0
        steps:
          type: array
          items:
            $ref: '#/components/schemas/OccupancyStep'
    OccupancyCurves:
      type: object
      description: Occupancy as one resource varies and the others stay.
      required:
      - total_vgprs
      - sgprs
      - lds_bytes
      - workgroup_size
      properties:
        lds_bytes:
          $ref: '#/components/schemas/OccupancyCurve'
        sgprs:
          $ref: '#/components/schemas/OccupancyCurve'
        total_vgprs:
          $ref: '#/components/schemas/OccupancyCurve'
        workgroup_size:
          $ref: '#/components/schemas/OccupancyCurve'
    OccupancyStep:
      type: object
      description: The waves for any amount above the step before, and up to this one's.
      required:
      - up_to
      - waves
      properties:
        up_to:
          type: integer
          format: u-int32
          minimum: 0
        waves:
          type: integer
          format: u-int32
          minimum: 0
    PassDescription:
      type: object
      description: A pass as `GET /v1/passes` lists it.
      required:
      - name
      - summary
      - stages
      - default
      properties:
        default:
          type: boolean
          description: Whether a default pipeline has it.
        name:
          type: string
        stages:
          type: array
          items:
            $ref: '#/components/schemas/Stage'
          description: The stages that it runs on.
        summary:
          type: string
    PassList:
      type: object
      required:
      - passes
      properties:
        passes:
          type: array
          items:
            $ref: '#/components/schemas/PassDescription'
    PassReport:
      type: object
      required:
      - name
      - changes
      - pressure
      properties:
        changes:
          type: integer
          format: u-int32
          minimum: 0
        name:
          type: string
        pressure:
          $ref: '#/components/schemas/Pressure'
          description: The peak after the pass.
    PeakDifference:
      type: object
      description: One kernel's peak against that of an earlier version.
      required:
      - function
      - of_code
      - added
      - removed
      properties:
        added:
          type: array
          items:
            $ref: '#/components/schemas/LiveValue'
          description: Live at the head's peak and not at the base's, largest first.
        function:
          $ref: '#/components/schemas/FunctionReport'
          description: The base's entry in its report.
        of_code:
          type: boolean
          description: Its instructions are a binary's, not the MIR's.
        peak:
          oneOf:
          - $ref: '#/components/schemas/Instruction'
            description: Null if its instructions cannot be read. The lists are empty unless both peaks are of MIR, or both of binaries.
          - type: 'null'
        removed:
          type: array
          items:
            $ref: '#/components/schemas/LiveValue'
          description: Live at the base's peak and not at the head's, largest first.
    PeakMove:
      type: object
      required:
      - name
      - from
      - to
      properties:
        from:
          type: integer
          format: u-int32
          minimum: 0
        name:
          type: string
        to:
          type: integer
          format: u-int32
          minimum: 0
    Point:
      allOf:
      - $ref: '#/components/schemas/Figures'
      - type: object
        required:
        - commit
        - time
        - module
        - target
        - kernel
        - display_name
        - basis
        - lower_bound
        properties:
          basis:
            type: string
          commit:
            type: string
          compiler:
            type:
            - string
            - 'null'
          display_name:
            type: string
          kernel:
            type: string
            description: The symbol.
          lower_bound:
            type: boolean
          module:
            type: string
          range:
            oneOf:
            - $ref: '#/components/schemas/ForecastRange'
              description: Where the compiled figures are likely to lie. Absent when they are measured.
            - type: 'null'
          rules:
            type:
            - string
            - 'null'
          series:
            oneOf:
            - $ref: '#/components/schemas/KernelPlace'
              description: The kernel that the request named, where this is that kernel before or after a rename or a move.
            - type: 'null'
          target:
            type: string
          time:
            type: string
            format: date-time
          variant:
            type:
            - string
            - 'null'
      description: One kernel at one commit.
    Pressure:
      type: object
      description: Live 32-bit registers. AV classes count as `vgpr`.
      required:
      - sgpr
      - vgpr
      - agpr
      properties:
        agpr:
          type: integer
          format: u-int32
          minimum: 0
        sgpr:
          type: integer
          format: u-int32
          minimum: 0
        vgpr:
          type: integer
          format: u-int32
          minimum: 0
    PressureLimits:
      type: object
      description: What the compiler's scheduler works to. It sees static LDS only.
      required:
      - starting_occupancy
      - sgpr
      - vgpr
      - sgpr_critical
      - vgpr_critical
      properties:
        sgpr:
          type: integer
          format: u-int32
          minimum: 0
        sgpr_critical:
          type: integer
          format: u-int32
          minimum: 0
        starting_occupancy:
          type: integer
          format: u-int32
          minimum: 0
        vgpr:
          type: integer
          format: u-int32
          minimum: 0
        vgpr_critical:
          type: integer
          format: u-int32
          minimum: 0
    Problem:
      allOf:
      - type: object
        description: More about a failed analysis.
        properties:
          column:
            type:
            - integer
            - 'null'
            format: u-int32
            description: From 1.
            minimum: 0
          function:
            type:
            - string
            - 'null'
          kind:
            type:
            - string
            - 'null'
            description: '`bad-input`, `unsupported`, `bad-option`, `too-large`, `timeout` or `internal`.'
          line:
            type:
            - integer
            - 'null'
            format: u-int32
            description: From 1.
            minimum: 0
          source_line:
            type:
            - string
            - 'null'
            description: The offending line.
      - type: object
        required:
        - type
        - title
        - status
        - detail
        properties:
          detail:
            type: string
            description: What is wrong, for a person to read.
          status:
            type: integer
            format: u-int16
            minimum: 0
          title:
            type: string
          type:
            type: string
            description: 'Always `about:blank`: the status says what kind of problem it is.'
      description: An error, as RFC 9457 lays it out.
    Profile:
      type: object
      description: A kernel trace, summed up.
      required:
      - launches
      properties:
        launches:
          type: array
          items:
            $ref: '#/components/schemas/ProfiledLaunch'
          description: The longest running first.
      additionalProperties: false
    ProfiledLaunch:
      type: object
      description: The dispatches of one kernel with one workgroup size and one amount of LDS.
      required:
      - kernel
      - nanoseconds
      properties:
        dynamic_lds_bytes:
          type:
          - integer
          - 'null'
          format: u-int32
          description: The dynamic part alone.
          minimum: 0
        kernel:
          type: string
          description: 'As the profiler has it: mangled, demangled, or cut to its identifier.'
        lds_block_bytes:
          type:
          - integer
          - 'null'
          format: u-int32
          description: The static part, rounded up. It says nothing of the launch, and is not used.
          minimum: 0
        lds_bytes:
          type:
          - integer
          - 'null'
          format: u-int32
          description: Static and dynamic together.
          minimum: 0
        nanoseconds:
          type: integer
          format: u-int64
          minimum: 0
        rounded_lds_bytes:
          type:
          - integer
          - 'null'
          format: u-int32
          description: Rounded up to 512. Whether it has the dynamic part depends on the profiler's release.
          minimum: 0
        workgroup_size:
          type:
          - integer
          - 'null'
          format: u-int32
          minimum: 0
      additionalProperties: false
    Project:
      type: object
      required:
      - name
      - default_branch
      - public
      - created_at
      properties:
        created_at:
          type: string
          format: date-time
        default_branch:
          type: string
          description: |-
            Where baselines are looked for. Until it is set, what CI jobs say, else the first of `main`, `master`,
            `develop` and `trunk` that has commits.
        name:
          type: string
        public:
          type: boolean
          description: Readable without a token.
    ProjectList:
      type: object
      required:
      - projects
      properties:
        next_cursor:
          type:
          - string
          - 'null'
        projects:
          type: array
          items:
            $ref: '#/components/schemas/Project'
    ProjectPatch:
      type: object
      description: What is left out stays as it is.
      properties:
        default_branch:
          type:
          - string
          - 'null'
          maxLength: 512
          minLength: 1
        public:
          type:
          - boolean
          - 'null'
      additionalProperties: false
      examples:
      - public: false
    Reason:
      type: object
      required:
      - code
      - message
      properties:
        code:
          type: string
        message:
          type: string
        module:
          type:
          - string
          - 'null'
    RegisterFile:
      type: string
      enum:
      - vector
      - scalar
    Repeated:
      type: object
      required:
      - jobs
      properties:
        jobs:
          type: array
          items:
            type:
            - integer
            - 'null'
            format: int64
          description: For each module its job, or null if it has to be uploaded.
    RepeatedModule:
      type: object
      required:
      - name
      - files
      properties:
        compiler:
          type:
          - string
          - 'null'
        files:
          type: array
          items:
            type: string
          description: The SHA-256 of each file, in hexadecimal, in the order in which they were uploaded.
        name:
          type: string
        options:
          type: object
          description: 'An upload''s options of analysis, such as `{"target": "gfx942"}`.'
        variant:
          type:
          - string
          - 'null'
      additionalProperties: false
    Repeats:
      type: object
      properties:
        modules:
          type: array
          items:
            $ref: '#/components/schemas/RepeatedModule'
          maxItems: 1000
        run:
          type:
          - string
          - 'null'
          description: The run of a shard that posts them, as `begin` named it.
      additionalProperties: false
    Report:
      type: object
      required:
      - analyzer
      - rules
      - functions
      properties:
        analyzer:
          type: string
          description: The version of wavegauge that made the report.
        compiler:
          type:
          - string
          - 'null'
          description: The compiler that made the module, where a file says so.
        functions:
          type: array
          items:
            $ref: '#/components/schemas/FunctionReport'
        rules:
          $ref: '#/components/schemas/Rules'
        unread:
          type: array
          items:
            type: string
          description: Device code that the files hold or name and that was not read, a sentence for each piece.
    Resources:
      type: object
      description: What is not known is null, never 0.
      properties:
        agprs:
          type:
          - integer
          - 'null'
          format: u-int32
          minimum: 0
        dynamic_lds_bytes:
          type:
          - integer
          - 'null'
          format: u-int32
          description: 'LDS sized at launch: 0 if the kernel uses none, null if it does and no size was given.'
          minimum: 0
        instructions:
          type:
          - integer
          - 'null'
          format: u-int32
          minimum: 0
        lds_bytes:
          type:
          - integer
          - 'null'
          format: u-int32
          minimum: 0
        scratch_bytes:
          type:
          - integer
          - 'null'
          format: u-int32
          minimum: 0
        sgpr_spills:
          type:
          - integer
          - 'null'
          format: u-int32
          minimum: 0
        sgprs:
          type:
          - integer
          - 'null'
          format: u-int32
          description: With VCC and the other extras.
          minimum: 0
        total_vgprs:
          type:
          - integer
          - 'null'
          format: u-int32
          description: VGPRs and AGPRs, combined as the target does.
          minimum: 0
        vgpr_spills:
          type:
          - integer
          - 'null'
          format: u-int32
          minimum: 0
        vgprs:
          type:
          - integer
          - 'null'
          format: u-int32
          minimum: 0
    Rules:
      type: string
      enum:
      - current
      - llvm-22
    Schedule:
      type: string
      enum:
      - min-pressure
    ScratchAccess:
      type: string
      enum:
      - store
      - reload
    ScratchKind:
      type: string
      enum:
      - spills
      - private-array
      - callee-stack
      - dynamic-stack
    ScratchUse:
      type: object
      description: A part of a function's scratch.
      required:
      - kind
      properties:
        bytes:
          type:
          - integer
          - 'null'
          format: u-int32
          description: For a work-item. Absent if the files do not tell this part from the others.
          minimum: 0
        kind:
          $ref: '#/components/schemas/ScratchKind'
        name:
          type:
          - string
          - 'null'
          description: The array's or the callee's.
        source:
          oneOf:
          - $ref: '#/components/schemas/SourceLine'
            description: Where the array is declared, or else used.
          - type: 'null'
    Severity:
      type: string
      enum:
      - info
      - warning
      - error
    ShardRun:
      type: object
      description: One attempt at posting a shard.
      required:
      - shard
      - run
      properties:
        files:
          oneOf:
          - $ref: '#/components/schemas/Files'
            description: |-
              What the search of the build found. A file that was not read keeps the commit from passing.
              Beginning the same run again replaces it.
          - type: 'null'
        run:
          type: string
          description: New for each attempt. Its uploads and its `complete` name it too.
          maxLength: 512
          minLength: 1
        shard:
          type: string
          maxLength: 512
          minLength: 1
        variant:
          type:
          - string
          - 'null'
          description: The variant that it posts. A run replaces no unread file of another variant's.
      additionalProperties: false
    Shed:
      type: object
      description: How much of each resource to give up, all together, for more waves.
      required:
      - waves
      - total_vgprs
      - sgprs
      - lds_bytes
      properties:
        lds_bytes:
          type: integer
          format: u-int32
          minimum: 0
        sgprs:
          type: integer
          format: u-int32
          minimum: 0
        total_vgprs:
          type: integer
          format: u-int32
          minimum: 0
        waves:
          type: integer
          format: u-int32
          minimum: 0
    Slot:
      type: object
      required:
      - name
      - job
      - state
      - contested
      - has_files
      properties:
        compiler:
          type:
          - string
          - 'null'
          description: As the uploader named it, else as the files do.
        contested:
          type: boolean
          description: Two shards posted different files to it.
        has_files:
          type: boolean
          description: False once pruning has deleted them. The result is then final, and cannot be explained.
        inherited_from:
          type:
          - string
          - 'null'
          description: The ancestor that a partial commit has the slot from.
        job:
          type: integer
          format: int64
          description: The id of the job, and so of the result.
        name:
          type: string
          description: The module's name.
        revision:
          type:
          - integer
          - 'null'
          format: int32
          description: The analyzer revision that made the result.
        state:
          $ref: '#/components/schemas/JobState'
        target:
          type:
          - string
          - 'null'
          description: Null if the files name no target.
        variant:
          type:
          - string
          - 'null'
    SourceLine:
      type: object
      description: A line of a source file.
      required:
      - file
      - line
      properties:
        file:
          type: string
        line:
          type: integer
          format: u-int32
          minimum: 0
    SourceLinePressure:
      type: object
      required:
      - source
      - live
      - registers
      - index
      - instructions
      properties:
        index:
          type: integer
          minimum: 0
        instructions:
          type: integer
          format: u-int32
          minimum: 0
        live:
          type: integer
          format: u-int32
          description: The registers of `live` that the line defines.
          minimum: 0
        registers:
          type: integer
          format: u-int32
          description: The highest pressure at one of its instructions, and that instruction's index.
          minimum: 0
        source:
          $ref: '#/components/schemas/SourceLine'
    SpillSlot:
      type: object
      description: A place in scratch.
      required:
      - name
      - loop_depth
      - stores
      - reloads
      properties:
        loop_depth:
          type: integer
          format: u-int32
          description: That of its deepest access.
          minimum: 0
        name:
          type: string
          description: '`%stack.2`, `offset 16`, or `indexed` for all accesses whose address is in a VGPR, as a private array''s is.'
        reloads:
          type: array
          items:
            $ref: '#/components/schemas/Instruction'
        stores:
          type: array
          items:
            $ref: '#/components/schemas/Instruction'
    Stage:
      type: string
      description: How far through the compiler a function is.
      enum:
      - generic
      - ssa
      - pre-ra
      - post-ra
    StoredBuild:
      type: object
      required:
      - commit
      - revision
      - files
      - modules
      properties:
        commit:
          type: string
        files:
          $ref: '#/components/schemas/Files'
        incomplete:
          type:
          - string
          - 'null'
          description: Why modules may be missing.
        modules:
          type: array
          items:
            $ref: '#/components/schemas/StoredModule'
        policy:
          type:
          - string
          - 'null'
          description: The text of the commit's `wavegauge.toml`.
        profile:
          oneOf:
          - $ref: '#/components/schemas/Profile'
            description: The project's.
          - type: 'null'
        revision:
          type: integer
          format: int32
          description: That of the analyzer. Reports of another cannot be held against these.
    StoredModule:
      type: object
      description: One with neither a report nor an error is still being analysed.
      required:
      - name
      - options
      - contested
      properties:
        compiler:
          type:
          - string
          - 'null'
        contested:
          type: boolean
          description: Two shards posted different files to it.
        error:
          type:
          - string
          - 'null'
        name:
          type: string
        options:
          type: object
        report:
          oneOf:
          - $ref: '#/components/schemas/Report'
          - type: 'null'
        target:
          type:
          - string
          - 'null'
        variant:
          type:
          - string
          - 'null'
    Sums:
      type: object
      description: One group's kernels and shaders. What they are not grouped by is null, and a stub counts only in `stubs`.
      required:
      - kernels
      - stubs
      - measured_kernels
      - spilling_kernels
      - unlaunchable_kernels
      - vgpr_spills
      - sgpr_spills
      - scratch_bytes
      - instructions
      - cliff_kernels
      properties:
        cliff_kernels:
          type: integer
          format: int64
          description: Those that 4 more VGPRs or SGPRs, or 512 more bytes of LDS, would cost a wave.
        instructions:
          type: integer
          format: int64
        kernels:
          type: integer
          format: int64
        mean_waves:
          type:
          - number
          - 'null'
          format: double
        measured_kernels:
          type: integer
          format: int64
        module:
          type:
          - string
          - 'null'
        scratch_bytes:
          type: integer
          format: int64
        sgpr_spills:
          type: integer
          format: int64
        spilling_kernels:
          type: integer
          format: int64
        stubs:
          type: integer
          format: int64
        target:
          type:
          - string
          - 'null'
        template:
          type:
          - string
          - 'null'
        unlaunchable_kernels:
          type: integer
          format: int64
        variant:
          type:
          - string
          - 'null'
        vgpr_spills:
          type: integer
          format: int64
    TargetDescription:
      type: object
      description: A processor as `GET /v1/targets` lists it, in its default modes under `current` rules.
      required:
      - name
      - aliases
      - wave_sizes
      - hardware_waves
      - vgpr_file
      - vgpr_granule
      - has_agprs
      - has_wgp_mode
      - max_lds_bytes
      - lds_granule
      properties:
        aliases:
          type: array
          items:
            type: string
        hardware_waves:
          type: integer
          format: u-int32
          description: The most waves that a SIMD holds.
          minimum: 0
        has_agprs:
          type: boolean
        has_wgp_mode:
          type: boolean
        lds_granule:
          type: integer
          format: u-int32
          minimum: 0
        max_lds_bytes:
          type: integer
          format: u-int32
          description: The most LDS that a workgroup can have.
          minimum: 0
        name:
          type: string
        vgpr_file:
          type: integer
          format: u-int32
          description: VGPRs in a SIMD.
          minimum: 0
        vgpr_granule:
          type: integer
          format: u-int32
          minimum: 0
        wave_sizes:
          type: array
          items:
            type: integer
            format: u-int32
            minimum: 0
          description: The default comes first.
    TargetList:
      type: object
      required:
      - targets
      properties:
        targets:
          type: array
          items:
            $ref: '#/components/schemas/TargetDescription'
    TargetReport:
      type: object
      required:
      - cpu
      - wave_size
      - cu_mode
      properties:
        cpu:
          type: string
        cu_mode:
          type: boolean
          description: Workgroups are confined to one CU rather than a WGP. Always so before RDNA.
        wave_size:
          type: integer
          format: u-int32
          minimum: 0
    TargetSummary:
      type: object
      required:
      - target
      - summary
      - totals
      properties:
        summary:
          $ref: '#/components/schemas/ComparisonSummary'
        target:
          type: string
        totals:
          type: array
          items:
            $ref: '#/components/schemas/Total'
    Total:
      type: object
      description: One figure, summed over the kernels that have it on both sides.
      required:
      - figure
      - base
      - head
      - affected_base
      - affected_head
      - helped
      - hurt
      properties:
        affected_base:
          type: integer
          format: u-int64
          description: The same sums over only the kernels in which this figure moved.
          minimum: 0
        affected_head:
          type: integer
          format: u-int64
          minimum: 0
        base:
          type: integer
          format: u-int64
          minimum: 0
        figure:
          type: string
        head:
          type: integer
          format: u-int64
          minimum: 0
        helped:
          type: integer
          format: u-int32
          minimum: 0
        hurt:
          type: integer
          format: u-int32
          minimum: 0
    TotalRow:
      allOf:
      - $ref: '#/components/schemas/Sums'
      - type: object
        required:
        - commit
        - time
        properties:
          commit:
            type: string
          time:
            type: string
            format: date-time
    Totals:
      type: object
      required:
      - totals
      - pending
      properties:
        next_cursor:
          type:
          - string
          - 'null'
          description: Gives the rows before these.
        pending:
          type: integer
          description: Results that are being analysed. Their commits are left out, as a part of a sum would look like a gain.
          minimum: 0
        totals:
          type: array
          items:
            $ref: '#/components/schemas/TotalRow'
          description: Oldest first.
    Trend:
      type: object
      required:
      - points
      - pending
      properties:
        next_cursor:
          type:
          - string
          - 'null'
          description: Gives the points before these.
        pending:
          type: integer
          description: Results that have no points yet, because they are being analysed.
          minimum: 0
        points:
          type: array
          items:
            $ref: '#/components/schemas/Point'
          description: Oldest first.
    Tuning:
      type: object
      description: 'What the compiler was asked for. Each is absent if the files do not show it: a binary alone shows none.'
      properties:
        matrix_instr_nonkdim:
          type:
          - integer
          - 'null'
          format: u-int32
          description: Triton's shape of matrix instruction, or 0 if it was left to choose.
          default: null
          minimum: 0
        num_stages:
          type:
          - integer
          - 'null'
          format: u-int32
          default: null
          minimum: 0
        num_warps:
          type:
          - integer
          - 'null'
          format: u-int32
          default: null
          minimum: 0
        waves_per_eu:
          type:
          - integer
          - 'null'
          format: u-int32
          description: The fewest waves per SIMD, or 0 if the compiler was left to choose.
          default: null
          minimum: 0
    UnitCycles:
      type: object
      description: The shader clocks for which each unit is held.
      required:
      - matrix
      - valu
      - lds
      - vmem
      - salu
      properties:
        lds:
          type: integer
          format: u-int32
          minimum: 0
        matrix:
          type: integer
          format: u-int32
          minimum: 0
        salu:
          type: integer
          format: u-int32
          minimum: 0
        valu:
          type: integer
          format: u-int32
          minimum: 0
        vmem:
          type: integer
          format: u-int32
          minimum: 0
    Unread:
      type: object
      required:
      - path
      - why
      properties:
        module:
          type: string
          description: The name of its module, whose result replaces it.
        path:
          type: string
          description: From the build's root.
        why:
          type: string
    Verdict:
      type: string
      enum:
      - pass
      - regression
      - inconclusive
    Waits:
      type: object
      description: How much matrix and VALU work lies between a loop's loads and the waits for them, round the back edge.
      required:
      - cover
      - cover_percent
      properties:
        cover:
          type: integer
          format: u-int32
          description: In cycles, as a mean over the bytes, and at most an iteration's.
          minimum: 0
        cover_percent:
          type: integer
          format: u-int32
          description: The same, of an iteration's work.
          minimum: 0
        idle_at:
          oneOf:
          - $ref: '#/components/schemas/InstructionPlace'
            description: The wait with the least work since its load, if that is next to none.
          - type: 'null'
    Widths:
      type: array
      items:
        type: integer
        format: u-int32
        minimum: 0
      description: How many accesses move 1, 2, 4, 8, 12, and 16 or more bytes for a lane. `ds_read2` and `ds_write2` are two.
    WithinReach:
      type: object
      required:
      - waves
      - total_vgprs
      - vgpr_spills
      - note
      properties:
        note:
          type: string
        total_vgprs:
          type: integer
          format: u-int32
          minimum: 0
        vgpr_spills:
          type: integer
          format: u-int32
          minimum: 0
        waves:
          type: integer
          format: u-int32
          minimum: 0
  securitySchemes:
    token:
      type: http
      scheme: bearer
security:
- {}
- token: []
