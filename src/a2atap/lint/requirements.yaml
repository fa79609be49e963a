# Each MUST and SHOULD of the A2A specification, in our own words, with the rules that check it. `a2atap coverage` prints it.
#
#   MUST: or SHOULD:  The requirement. MUST NOT, SHALL and REQUIRED count as MUST, and RECOMMENDED as SHOULD.
#   rules:            The rules that check it.
#   reason:           With no rules, why none can check it. With rules, the part that they leave out.
#   keywords:         How many of the section's keywords it stands for, if not 1. It is 0 for a further item of a list that
#                     one keyword governs, and where only the proto states the requirement.
#   proto:            The messages of a2a.proto whose comments state it, once for each keyword.
#   mentions:         Of a section: how many of its keywords state no requirement.
#
# For a new release, `python scripts/compare_spec.py CHECKOUT` names the sections whose keywords no longer add up.

spec:
  version: 1.0.1
  commit: 3303592588e388e62e0f69f701af531d2f4e3991
  reviewed: "2026-12-31"
  repository: https://github.com/a2aproject/A2A
  path: docs/specification.md

sections:
  "1.4":
    title: Normative Content
    requirements:
      - MUST: Schemas and SDK types are generated from the proto, and not edited by hand.
        reason: Traffic does not show how an SDK was built.
      - MUST: A major breaking change comes with a migration guide.
        reason: &editors It binds the specification's editors, and no agent or client.
      - MUST: Old links into the documentation keep working.
        reason: *editors
      - SHOULD: SDKs and schemas keep a renamed type's old name as a deprecated alias.
        reason: Traffic does not show the names of an SDK's types.
      - SHOULD: A deprecated name stays until the next major version.
        reason: *editors

  "2.1":
    title: Requirements Language
    mentions: {MUST: 5, SHOULD: 3}

  "3.1.1":
    title: Send Message
    requirements:
      - MUST: A send answers at once, with a task or a message.
        rules: [shape/one-of, task/waited]
        reason: Only a send with returnImmediately is timed, since §3.2.2 has the others wait.

  "3.1.2":
    title: Send Streaming Message
    requirements:
      - MUST: A streaming send is answered with a stream.
        rules: [stream/content-type]
      - MUST: A stream is either one message, or one task and its updates.
        rules: [stream/foreign-event, stream/stray-message]
      - MUST: A stream that answers with a message has nothing else, and closes straight away.
        rules: [stream/late-event, stream/left-open]
      - MUST: A task's stream opens with the Task.
        rules: [stream/first-event, stream/follow-up-opening]
      - MUST: A task's stream closes when the task ends.
        rules: [stream/late-event, stream/left-open, stream/early-end]
      - MUST: Progress and partial results are sent as they happen.
        rules: [stream/buffered]
        reason: Events that come in one burst are reported. Progress that an agent never sends can't be seen.

  "3.1.4":
    title: List Tasks
    requirements:
      - MUST: Listed tasks have no artifacts field unless includeArtifacts is true.
        rules: [task/list-filter]
      - MUST: Every page has a nextPageToken.
        rules: [shape/required]
      - MUST: The last page's nextPageToken is the empty string.
        rules: [task/list-paging, shape/required]
        reason: A token that leads back to its own page is reported. One that leads to an empty page may be right.
      - MUST: A caller is listed only the tasks that it is allowed to see.
        keywords: 2
        rules: [security/other-credentials]
        reason: &own-model Only a task that other credentials created in the same run is reported. Who else may see a
          task is the agent's own policy.
      - MUST: Paging goes by cursor.
        reason: A token is opaque, so whether it holds a cursor or an offset can't be told.
      - MUST: Tasks are listed by their status timestamp, newest first.
        keywords: 2
        rules: [task/list-order]
        reason: Each page is checked by itself, since a task may change between two requests.

  "3.1.6":
    title: Subscribe to Task
    requirements:
      - MUST: A subscription closes when its task ends.
        rules: [stream/late-event, stream/left-open, stream/early-end]
      - MUST: A subscription opens with the Task as it is at that moment.
        rules: [stream/first-event, task/stale-state]

  "3.1.7":
    title: Create Push Notification Config
    requirements:
      - MUST: Creating a config makes the agent send that task's updates to the webhook.
        rules: [push/undelivered, push/foreign-task]
        reason: &probe-only Only `probe` reports a missing push, since other pushes need not pass the tap.
      - MUST: A config lasts until it is deleted or its task is over.
        rules: [push/config-lost]

  "3.1.8":
    title: Get Push Notification Config
    requirements:
      - MUST: Getting a config returns its URL and its settings.
        rules: [push/config-lost, shape/required]
        reason: The token and the credentials are not compared, since an agent may rightly keep secrets back.
      - MUST: Getting a config fails if there is none, or if the caller may not see it.
        rules: [push/after-delete, rpc/not-refused, security/other-credentials]
        reason: A config that the run never saw may have been made before it.

  "3.1.9":
    title: List Push Notification Configs
    requirements:
      - MUST: The list has every config of the task that is in force.
        rules: [push/config-lost]
        reason: Only configs that the run created by their own call are looked for, and only in a list of one page.

  "3.1.10":
    title: Delete Push Notification Config
    requirements:
      - MUST: A deleted config is gone for good, and gets no more pushes.
        rules: [push/after-delete]
      - MUST: Deleting a config again has the same effect as deleting it once.
        rules: [push/second-delete, push/after-delete]

  "3.1.11":
    title: Get Extended Agent Card
    requirements:
      - MUST: A client asks for the extended card with credentials of a scheme from the public card.
        rules: [security/served-without-auth, security/open-extended-card, security/denied]
        reason: Credentials of the wrong scheme show only if the peer refuses them, or the card requires others.
      - SHOULD: A client uses the extended card in place of the public one while its session lasts.
        reason: &client-memory Traffic does not show which card a client keeps.

  "3.2.2":
    title: SendMessageConfiguration
    requirements:
      - MUST: A blocking send answers only once its task has ended or is waiting for the client.
        keywords: 1
        proto: [SendMessageConfiguration]
        rules: [task/returned-early]
      - MUST: That answer has the task's latest status and all its artifacts.
        rules: [task/changed-after-end, task/artifact-lost]
        reason: An omission shows only if another call has delivered more of the task.
      - MUST: With returnImmediately, a send answers as soon as its task exists.
        rules: [task/waited]
      - MUST: An answer has no more history than the send's historyLength.
        proto: [SendMessageConfiguration]
        rules: [task/history-length]
      - SHOULD: An agent fits its output to acceptedOutputModes.
        proto: [SendMessageConfiguration]
        rules: [task/unaccepted-mode]
        reason: A part that states no media type is not judged.
      - SHOULD: A push config that comes with a message has no task id.
        proto: [SendMessageConfiguration]
        rules: [push/inline-task-id]

  "3.2.4":
    title: History Length Semantics
    requirements:
      - MUST: GetTask returns no more history than its historyLength.
        proto: [GetTaskRequest]
        rules: [task/history-length]
      - SHOULD: With historyLength 0, a task has no history field.
        rules: [task/history-length, task/empty-history]

  "3.2.6":
    title: Service Parameters
    requirements:
      - MUST: A custom binding defines how it carries service parameters.
        reason: &binding-document It is about the document that defines a custom binding, and not about traffic.

  "3.3.2":
    title: Error Handling
    requirements:
      - MUST: A call that fails gets the error that fits the cause.
        rules: [rpc/wrong-error, rpc/not-refused, rpc/error-as-result, http/error-page]
        reason: The error is judged only where the traffic shows the cause.
      - SHOULD: An error helps the client to put things right.
        reason: &prose It takes a reader to judge whether an error's text does that.
      - MUST: A request with missing or bad credentials is refused.
        rules: [security/served-without-auth]
        reason: &validity Missing credentials are reported. Only the peer knows whether those that were sent are good.
      - SHOULD: That refusal has a challenge, which names the scheme to use.
        keywords: 2
        rules: [security/no-challenge]
        reason: &grpc-challenge The specification gives gRPC no form for a challenge.
      - MUST: A caller that lacks a permission gets an authorization error.
        reason: &permissions Only the agent knows what each caller is permitted to do.
      - SHOULD: That error names the missing permission, and gives nothing else away.
        reason: *prose
      - MUST: An answer does not give away that something exists which the caller may not see.
        rules: [security/other-credentials]
        reason: &why-refused A task that is served to other credentials is reported. A refusal does not show whether it
          was about the caller or about the task.
      - MUST: A server checks every parameter before it acts.
        rules: [rpc/lax-validation]
        reason: &agent-limits Limits of the agent's own, beyond the schema, are unknown.
      - SHOULD: A validation error says which parameter is wrong, why, and what would be right.
        keywords: 2
        reason: *prose
      - MUST: What does not exist, or is not the caller's to see, is answered as not found.
        rules: [rpc/not-refused, rpc/wrong-error, security/other-credentials]
        reason: &unseen-task A task that the run never saw may be older than the run, so only `probe` is sure that one
          does not exist.
      - SHOULD: A missing resource and a forbidden one get the same answer.
        rules: [security/other-credentials]
        reason: *why-refused
      - SHOULD: A passing failure and a lasting one get different codes.
        reason: Only the server knows whether a failure will pass.
      - SHOULD: A server logs its own failures.
        reason: &logs Logs and monitoring are not in the traffic.
      - MUST: Every error has a code and a message.
        rules: [rpc/error-shape, http/error-page]
      - MUST: Each of an error's details has an @type.
        rules: [rpc/error-details]
      - SHOULD: Details use the google.rpc types where one fits.
        reason: &details Details are optional here, and whether a standard type would have fitted is a matter of judgement.
      - MUST: Each binding puts the code, the message and the details in its own form of error.
        rules: [rpc/error-shape, rpc/error-details, rpc/error-as-result]

  "3.3.4":
    title: Capability Validation
    requirements:
      - MUST: An operation whose capability the card does not declare gets an error.
        rules: [card/capability-undeclared]
      - MUST: Without pushNotifications, each call about push configs gets PushNotificationNotSupported.
        rules: [card/capability-undeclared, rpc/wrong-error]
      - MUST: Without streaming, a streaming send or a subscription gets UnsupportedOperation.
        rules: [card/capability-undeclared, rpc/wrong-error]
      - MUST: Without extendedAgentCard, a request for that card gets UnsupportedOperation.
        rules: [card/capability-undeclared, rpc/wrong-error]
      - MUST: An extended card that is declared and not set up gets ExtendedAgentCardNotConfigured.
        rules: [card/capability-unmet]
        reason: &not-configured An answer of unsupported is reported. Any other error may have another cause.
      - MUST: A request that leaves out a required extension gets ExtensionSupportRequired.
        rules: [extension/not-enforced, rpc/wrong-error]
        reason: &sends-only Only sends are judged, since a card does not say which other operations an extension affects.
      - SHOULD: A client looks at the card's capabilities before it uses one.
        rules: [card/capability-ignored, extension/not-activated]

  "3.4.1":
    title: Context Identifier Semantics
    requirements:
      - MUST: A contextId that the agent makes is in its answer.
        rules: [task/context-lost, task/no-context]
        reason: A new task with no contextId may have none, since an agent need not make one.
      - MUST: An agent that won't take the client's contextId refuses the request, and does not put its own in its place.
        keywords: 2
        rules: [task/context-changed]
      - SHOULD: A client makes up a contextId only if it knows what the server will do with it.
        reason: Traffic does not show what a client knows.
      - SHOULD: A client reads no meaning into a server's contextId.
        reason: &client-inside It happens inside the client, and leaves no trace in the traffic.
      - SHOULD: Tasks and messages with one contextId are one conversation.
        reason: &meaning It takes a reader to judge that from the agent's answers.
      - SHOULD: An agent documents when its contexts expire.
        reason: &documentation An agent's documentation is not in the traffic.

  "3.4.2":
    title: Task Identifier Semantics
    requirements:
      - MUST: Each new task gets an id of its own.
        rules: [task/id-reused]
      - MUST: The Task that the client gets has that id.
        rules: [shape/required, task/id-changed]
      - MUST: A message's taskId names a task that exists.
        rules: [task/unknown-id]
        reason: It shows only when the peer answers that it has no such task.
      - MUST: A taskId that names no task gets TaskNotFound.
        rules: [rpc/not-refused, rpc/wrong-error, task/id-changed]
        reason: *unseen-task

  "3.4.3":
    title: Multi-Turn Conversation Patterns
    requirements:
      - MUST: A message with only a taskId is taken to be in that task's context.
        rules: [task/context-changed, task/context-lost]
      - MUST: A message whose contextId is not that of its task is refused.
        rules: [rpc/not-refused, task/wrong-context]
      - SHOULD: A client names related tasks in referenceTaskIds.
        reason: Only the client knows which tasks a message is related to.
      - SHOULD: An agent reads a follow-up in the light of the tasks that it refers to.
        reason: *meaning
      - SHOULD: An agent's answers draw on what went before in the context.
        reason: *meaning

  "3.5.2":
    title: Streaming Event Delivery
    requirements:
      - MUST: Events arrive in the order in which they were made, on every binding.
        keywords: 2
        rules: [stream/out-of-order, stream/stray-append, stream/late-event, task/illegal-transition]
        reason: &no-sequence Events have no sequence numbers, so a swap shows only in timestamps, states and an artifact's
          first or last chunk.
      - MUST: Every open stream of a task gets each event, and all get them in the same order.
        keywords: 2
        rules: [stream/diverged, stream/early-end]
        reason: The last 32 updates are compared, by kind, state and text. What a stream missed before its first update
          can't be told from its having joined late.
      - MUST: Closing one of a task's streams leaves the others running.
        rules: [stream/early-end]

  "3.6":
    title: Versioning
    requirements:
      - SHOULD: A version in a request, a response or a card has no patch number.
        rules: [version/patch-number]
        reason: Requests and cards are checked. The specification gives a response no place for a version.
      - MUST: A patch number plays no part in agreeing on a version.
        rules: [version/declared-unserved]

  "3.6.1":
    title: Client Responsibilities
    requirements:
      - MUST: A client states its version in A2A-Version on every request, unless it speaks 0.3.
        rules: [version/missing-header, version/mismatch]
        reason: A request for the public card is not judged, since a client learns the versions from it.

  "3.6.2":
    title: Server Responsibilities
    requirements:
      - MUST: An agent answers in the version that the request asks for.
        rules: [version/mixed-shapes, version/declared-unserved]
      - MUST: A version that the interface does not have gets VersionNotSupported.
        rules: [version/unsupported-served, version/undeclared-served, rpc/wrong-error]
      - MUST: A request with no version is read as 0.3.
        rules: [version/mixed-shapes, version/declared-unserved, version/missing-header]
        reason: Where a 1.0 body with no version is served, only the client is reported, as the cause.

  "3.6.3":
    title: Tooling support
    requirements:
      - MUST: An SDK gives clients a way to choose the binding and the version.
        reason: It is about an SDK's interface, and not about traffic.

  "3.7":
    title: Messages and Artifacts
    requirements:
      - SHOULD: A task's results come as artifacts, and not as messages.
        keywords: 2
        rules: [task/no-artifact, stream/tokens-in-status]
        reason: Where a task has both, it takes a reader to tell a result from a progress report.
      - MUST: Nobody counts on a status message to deliver what matters.
        rules: [task/no-artifact]
        reason: A task whose only output is messages is reported. Otherwise traffic does not show what matters.
      - MUST: A client does not count on messages being kept in the history, unless that was agreed.
        reason: *client-inside

  "4":
    title: Protocol Data Model
    requirements:
      - MUST: Every binding carries the objects of the proto, with the same meaning.
        rules: [shape/type, shape/one-of, shape/required, shape/enum]
        reason: &custom a2atap reads only the three standard bindings.

  "4.1.4":
    title: Message
    requirements:
      - MUST: An agent's message has a contextId.
        proto: [Message]
        rules: [task/context-lost, task/no-context]
        reason: A direct reply is checked. A message in a status or a history has its task's context.

  "4.1.7":
    title: Artifact
    requirements:
      - MUST: No two artifacts of a task have the same id.
        proto: [Artifact]
        rules: [task/duplicate-artifact]
      - MUST: An artifact has a part.
        proto: [Artifact]
        rules: [shape/empty-list, shape/required]

  "4.2.2":
    title: TaskArtifactUpdateEvent
    requirements:
      - SHOULD: A chunk with append is added to the earlier artifact of the same id.
        proto: [TaskArtifactUpdateEvent]
        rules: [stream/stray-append, task/artifact-lost, task/duplicate-artifact]
        reason: Traffic does not show how a client joins the chunks.

  "4.3.1":
    title: PushNotificationConfig
    requirements:
      - SHOULD: Notifications go to the config's url.
        proto: [TaskPushNotificationConfig]
        rules: [push/undelivered]
        reason: *probe-only

  "4.3.3":
    title: Push Notification Payload
    requirements:
      - MUST: A push carries the credentials from its config's authentication.
        rules: [push/credentials]
        reason: &other-schemes For a scheme other than Bearer and Basic, only their presence is checked, since redaction
          hides the rest.
      - MUST: A webhook acknowledges a push with a 2xx status.
        rules: [push/unacknowledged]
      - SHOULD: A push that comes twice has its effect only once.
        reason: &webhook-inside A webhook's answer acknowledges a push, and does not show what the client does with it.
      - MUST: A client checks that a push is about a task that it expects.
        reason: *webhook-inside
      - SHOULD: A client checks who sent a push.
        reason: *webhook-inside
      - MUST: An agent tries each webhook at least once.
        rules: [push/undelivered]
        reason: *probe-only
      - SHOULD: An agent gives up on a webhook that does not answer in a reasonable time.
        reason: &timeout The specification only suggests a time, and a timeout shows only against a webhook that hangs.

  "4.4.4":
    title: AgentExtension
    requirements:
      - MUST: A client understands and obeys an extension that is marked as required.
        proto: [AgentExtension]
        rules: [extension/not-activated]
        reason: What it means to obey an extension is in that extension's own specification.

  "4.4.6":
    title: AgentInterface
    requirements:
      - MUST: An interface's URL is absolute, and in production it is https.
        proto: [AgentInterface]
        rules: [card/bad-url, card/plain-http]
      - MUST: Every request to an interface that has a tenant names that tenant.
        proto: [AgentInterface, SendMessageRequest, GetTaskRequest, ListTasksRequest, CancelTaskRequest,
          SubscribeToTaskRequest, TaskPushNotificationConfig, GetTaskPushNotificationConfigRequest,
          ListTaskPushNotificationConfigsRequest, DeleteTaskPushNotificationConfigRequest, GetExtendedAgentCardRequest]
        rules: [card/tenant]

  "4.5.3":
    title: HTTPAuthSecurityScheme
    requirements:
      - SHOULD: An HTTP authentication scheme is one that IANA has registered.
        proto: [HTTPAuthSecurityScheme]
        rules: [card/unknown-auth-scheme]

  "4.5.7":
    title: OAuthFlows
    requirements:
      - MUST: The addresses of the implicit flow and of the password flow are URLs.
        proto: [ImplicitOAuthFlow, ImplicitOAuthFlow, PasswordOAuthFlow, PasswordOAuthFlow]
        rules: [card/bad-oauth-url]

  "4.5.8":
    title: AuthorizationCodeOAuthFlow
    requirements:
      - SHOULD: Clients use PKCE, and public clients above all.
        proto: [AuthorizationCodeOAuthFlow, AuthorizationCodeOAuthFlow]
        reason: It is between a client and an OAuth server, which is not A2A traffic.

  "4.6.3":
    title: Extension Versioning and Compatibility
    requirements:
      - SHOULD: An extension's URI has its version in it.
        rules: [extension/unversioned]
      - MUST: An extension gets a new URI when it changes in a way that breaks clients.
        reason: &history It takes the earlier definition to tell, and a run has only today's.
      - SHOULD: An agent goes on without an extension that it is asked for in a version that it lacks.
        reason: A refusal does not show that the unknown extension was its cause.
      - MUST: If that extension is required, the agent answers with an error.
        rules: [extension/not-enforced, rpc/wrong-error]
        reason: *sends-only
      - MUST: An agent does not switch to an earlier version of the extension by itself.
        rules: [extension/version-fallback]
        reason: It shows only if the reply's A2A-Extensions names the version.

  "5.1":
    title: Functional Equivalence Requirements
    requirements:
      - MUST: All of an agent's bindings offer the same operations.
        rules: [card/capability-unmet, version/declared-unserved]
        reason: &by-card Each binding that is called is held to the one card. `probe` calls them all.
      - MUST: The same request has the same result on each binding.
        keywords: 0
        reason: An agent may answer one request in two ways even on one binding, so a difference proves nothing.
      - MUST: Each binding gives the same error for the same cause.
        keywords: 0
        rules: [rpc/wrong-error, rpc/error-status]
        reason: Each binding is held to the specification's errors. Where it names none, bindings are not compared.
      - MUST: Each binding takes the card's authentication schemes.
        keywords: 0
        rules: [security/served-without-auth]
        reason: *validity

  "5.2":
    title: Protocol Selection and Negotiation
    requirements:
      - MUST: A card declares every binding that its agent serves.
        rules: [card/undeclared-binding, version/undeclared-served]
        reason: &uncalled An interface that nobody calls can't be seen.
      - SHOULD: A client can fall back to another binding.
        reason: Traffic does not show which other bindings a client has.

  "5.4":
    title: Error Code Mappings
    requirements:
      - MUST: Each A2A error has the code or status that the specification's table gives it on that binding.
        rules: [rpc/error-status, rpc/wrong-error]
      - MUST: A custom binding defines a counterpart for each error.
        reason: *binding-document
      - SHOULD: A custom binding lists those counterparts in a table.
        reason: *binding-document

  "5.5":
    title: JSON Field Naming Convention
    requirements:
      - MUST: Field names in JSON are in camelCase.
        rules: [shape/casing]
      - MUST: An enum value in JSON is its name in the proto.
        rules: [shape/enum]

  "5.6.1":
    title: Timestamps
    requirements:
      - MUST: A timestamp in JSON is ISO 8601 text, in UTC.
        rules: [shape/timestamp, shape/not-utc]
      - SHOULD: A timestamp has milliseconds, if its clock does.
        reason: A whole second may be the exact time, or all that the clock has.
      - MUST: Both sides write and read such timestamps correctly.
        rules: [shape/timestamp]
        reason: Traffic does not show how a client reads one.
      - MUST: A timestamp ends in Z, and has no other offset.
        rules: [shape/not-utc]

  "5.7":
    title: Field Presence and Optionality
    mentions: {MUST: 2}
    requirements:
      - MUST: A field that the proto marks as required has a value.
        rules: [shape/required, card/required, push/shape]
      - SHOULD: A message that lacks such a field is refused.
        rules: [rpc/lax-validation]
        reason: Traffic does not show whether a client refuses such a reply.
      - MUST: A required list has an entry.
        rules: [shape/empty-list, card/empty-list, card/required]
        reason: A page of ListTasks may be empty, since an agent may have no tasks.
      - SHOULD: A reader passes over fields that it does not know.
        rules: [rpc/unknown-field-refused]
        reason: A refusal is reported if its error names the field. Traffic does not show how a client reads a reply.

  "5.8":
    title: Custom Binding Identification
    requirements:
      - SHOULD: A custom binding is named by a URI, which is what a card has in protocolBinding.
        keywords: 2
        rules: [card/unknown-binding]
      - MUST: A binding gets a new URI when it changes in a way that breaks clients.
        reason: *history

  "7.1":
    title: Protocol Security
    requirements:
      - MUST: In production, traffic is encrypted.
        rules: [card/plain-http, security/clear-text, push/plain-http]
        reason: &production Traffic does not say whether it is production, so any host but this machine gets a warning.
      - SHOULD: TLS is recent, with strong ciphers.
        reason: &tls Each side makes its TLS connection with the tap, so the one that they would make with each other is
          never seen.

  "7.2":
    title: Server Identity Verification
    requirements:
      - SHOULD: A client verifies the server's certificate.
        reason: *tls

  "7.4":
    title: Server Authentication Responsibilities
    requirements:
      - MUST: A server authenticates each request, as its card says that it will.
        rules: [security/served-without-auth]
        reason: *validity
      - SHOULD: A failed authentication gets the binding's own code for that.
        reason: Under any other code, traffic does not show that authentication was what failed.
      - SHOULD: That error has a challenge.
        rules: [security/no-challenge]
        reason: *grpc-challenge

  "7.6.1":
    title: In-Task Authorization Agent Responsibilities
    requirements:
      - MUST: An agent that asks its client for authorization does so in a task, in the state auth-required.
        keywords: 2
        reason: In any other form, it takes a reader to tell that an answer asks for authorization.
      - MUST: The status message says what authorization is needed, unless that was agreed beforehand.
        rules: [task/no-question]
        reason: A missing message is reported. It takes a reader to judge one that is there.
      - MUST: The credentials come to the agent outside A2A, unless another way was agreed.
        rules: [security/secret-in-message]
        reason: &known-secrets Only a secret that is redacted, or has the form of a well-known key, is recognised.
      - SHOULD: The agent keeps its streams open while it waits for credentials from outside.
        reason: &out-of-band Traffic does not show whether credentials are to come from outside.
      - SHOULD: A task in auth-required still takes messages.
        rules: [task/auth-reply-refused]

  "7.6.2":
    title: In-Task Authorization Client Responsibilities
    requirements:
      - SHOULD: A client that passes the request on to its own caller does so as §7.6.1 says.
        rules: [task/no-question, task/auth-reply-refused]
        reason: Its own task is judged like any other, if that passes the tap.
      - SHOULD: While credentials go to the agent from outside, a client with no stream subscribes, polls or sets a webhook.
        reason: *out-of-band

  "7.6.3":
    title: In-Task Authorization Security Considerations
    requirements:
      - SHOULD: Credentials for a task reach the agent directly, over a secure channel outside A2A.
        rules: [security/secret-in-message]
        reason: *known-secrets
      - SHOULD: Credentials that travel inside A2A can be used only by the agent that asked for them.
        reason: Only a credential's issuer knows who can use it.
      - SHOULD: Sensitive credentials that travel inside A2A can be read only by that agent.
        rules: [security/secret-in-message]
        reason: *known-secrets

  "8.1":
    title: Purpose
    requirements:
      - MUST: A server has a card.
        rules: [card/missing]
        reason: Only a failed request for it shows, since a card may also come from a registry or a file.

  "8.3":
    title: Protocol Declaration Requirements
    requirements:
      - MUST: A card declares its interfaces.
        rules: [card/required, version/old-layout]

  "8.3.1":
    title: Supported Interfaces Declaration
    requirements:
      - SHOULD: supportedInterfaces has every interface, with the preferred one first.
        rules: [version/undeclared-served, card/undeclared-binding]
        reason: An interface that nobody calls can't be seen, and nor can what an agent prefers.
      - MUST: Each interface gives its true binding and URL.
        rules: [card/bind-address, card/loopback-url, card/bad-url, card/redirected-endpoint, http/unreachable,
          version/declared-unserved]
        reason: An address that looks right is judged only if it is called. `probe` calls them all.

  "8.3.2":
    title: Client Protocol Selection
    requirements:
      - MUST: A client takes the first interface in the card that it can speak.
        rules: [card/undeclared-binding, version/undeclared]
        reason: An interface that is not in the card is reported. Traffic does not show whether the client could have
          spoken an earlier one.
      - MUST: A client calls that interface at its URL.
        keywords: 0
        rules: [card/other-url, rpc/wrong-binding]
        reason: A call that works at another URL is not reported, since a gateway may give an interface a second address.
      - MUST: A client sends the interface's tenant, or none if it has none.
        keywords: 0
        rules: [card/tenant]

  "8.4.1":
    title: Canonicalization Requirements
    mentions: {MUST: 7}
    requirements:
      - MUST: What is signed is the card in the canonical form of RFC 8785.
        keywords: 2
        rules: [security/signature-invalid]
        reason: &needs-key It takes the signer's key. The forms that the official SDKs sign are accepted too.
      - MUST: The signed form has each required field and each optional one that was set, and no other default value.
        keywords: 5
        rules: [security/signature-invalid, security/unsigned-fields]
        reason: *needs-key
      - MUST: The signed form leaves out the signatures.
        rules: [security/signature-invalid]
        reason: *needs-key

  "8.4.2":
    title: Signature Format
    requirements:
      - MUST: A signature's protected header has alg, typ and kid.
        rules: [security/signature-malformed, security/signature-no-typ]
      - SHOULD: Its typ is JOSE.
        rules: [security/signature-typ]

  "8.4.3":
    title: Signature Verification
    requirements:
      - MUST: A client that verifies a card finds the key, rebuilds the canonical form, and checks the signature against it.
        reason: *client-inside
      - SHOULD: A client trusts a card only once a signature has verified.
        reason: *client-inside
      - SHOULD: Keys are fetched over https.
        rules: [security/plain-key-url]
        reason: A card's jku is checked. Where else a client gets its keys is not A2A traffic.
      - MUST: A key that has expired or been revoked is not used.
        reason: *client-inside

  "8.6":
    title: Caching
    requirements:
      - SHOULD: Both sides use HTTP caching for cards.
        rules: [card/no-caching]
        reason: &which-client Traffic does not show whether two requests came from one client with one cache.

  "8.6.1":
    title: Server Requirements
    requirements:
      - SHOULD: A card comes with Cache-Control, and a max-age that suits how often it changes.
        rules: [card/no-caching]
        reason: The header's value is not judged, since only the agent knows how often its card changes.
      - SHOULD: A card comes with an ETag that is made from its version or its content.
        rules: [card/no-caching]
        reason: An ETag is opaque, so what it was made from can't be told.

  "8.6.2":
    title: Client Requirements
    requirements:
      - SHOULD: A client obeys a card's caching headers.
        reason: *which-client
      - SHOULD: A client renews an expired card with a conditional request.
        reason: *which-client

  "9.2":
    title: Service Parameter Transmission
    requirements:
      - MUST: In JSON-RPC, service parameters are HTTP request headers.
        keywords: 2
        rules: [version/missing-header, extension/not-activated]
        reason: &parameters A parameter that is sent elsewhere is reported as missing, if the call needs it. A2A-Version
          may also be in the query, as §3.6.1 allows.
      - SHOULD: Several values of one parameter share one header, with commas between them.
        rules: [extension/repeated-header]

  "9.3":
    title: Base Request Structure
    requirements:
      - MUST: A request is well-formed JSON-RPC 2.0.
        rules: [rpc/envelope, rpc/no-id, http/not-json, rpc/extra-member, rpc/batch, http/double-encoded]

  "9.5":
    title: Error Handling
    requirements:
      - MUST: Each object in a JSON-RPC error's data has an @type.
        rules: [rpc/error-details]
      - SHOULD: Those objects are of well-known types, such as ErrorInfo and BadRequest.
        reason: *details

  "10.2":
    title: Service Parameter Transmission
    requirements:
      - MUST: In gRPC, service parameters are metadata.
        keywords: 2
        rules: [version/missing-header, extension/not-activated]
        reason: A parameter that is sent elsewhere is reported as missing, if the call needs it.
      - SHOULD: Several values of one parameter share one entry, with commas between them.
        rules: [extension/repeated-header]
      - MUST: A server reads service parameters from the metadata.
        rules: [version/unsupported-served, extension/not-enforced]
        reason: It shows only where a parameter calls for a refusal.
      - SHOULD: A server checks the parameters that it needs, such as the version.
        rules: [version/unsupported-served, extension/not-enforced]

  "10.6":
    title: Error Handling
    requirements:
      - MUST: An A2A error in gRPC has an ErrorInfo, with the error's name as its reason and A2A's domain.
        rules: [rpc/error-details, rpc/error-info]

  "11.1":
    title: Protocol Requirements
    requirements:
      - SHOULD: HTTP+JSON bodies are labelled application/a2a+json.
        rules: [http/content-type]
        reason: application/json is accepted too, since the official SDKs send it.

  "11.2":
    title: Service Parameter Transmission
    requirements:
      - MUST: In HTTP+JSON, service parameters are HTTP request headers.
        keywords: 2
        rules: [version/missing-header, extension/not-activated]
        reason: *parameters
      - SHOULD: Several values of one parameter share one header, with commas between them.
        rules: [extension/repeated-header]

  "11.5":
    title: Query Parameter Naming for Request Parameters
    requirements:
      - MUST: A GET or a DELETE has its parameters in the path or the query.
        rules: [http/bad-query]
      - MUST: Names in a query are in camelCase.
        rules: [http/bad-query, shape/casing]
      - MUST: An operation that takes a nested object is a POST with a body.
        rules: [rpc/unknown-method]
        reason: Another HTTP method is reported only if the peer has no such route.
      - MUST: Values in a query are URL-encoded.
        rules: [http/bad-query, shape/timestamp]

  "11.6":
    title: Error Handling
    requirements:
      - MUST: Each object in an HTTP+JSON error's details has an @type.
        rules: [rpc/error-details]
      - SHOULD: Those objects are of well-known types, such as BadRequest.
        reason: *details
      - MUST: An A2A error has an ErrorInfo, with the error's name as its reason and A2A's domain.
        rules: [rpc/error-details, rpc/error-info]

  "11.7":
    title: Streaming
    requirements:
      - SHOULD: A stream keeps its events in order.
        rules: [stream/out-of-order, stream/stray-append, stream/late-event]
        reason: *no-sequence

  "12":
    title: Custom Binding Guidelines
    requirements:
      - MUST: A custom binding meets all of §5.
        reason: *custom

  "12.1":
    title: Binding Requirements
    requirements:
      - MUST: A custom binding has every operation and the same objects, with the same meaning, and is documented in full.
        reason: *custom

  "12.2":
    title: Data Type Mappings
    requirements:
      - MUST: A custom binding defines how it writes messages, timestamps, bytes and enums.
        reason: *binding-document

  "12.3":
    title: Service Parameter Transmission
    requirements:
      - MUST: A custom binding documents how it carries service parameters, with their limits, its reserved names and what
          it does without headers.
        keywords: 2
        reason: *binding-document

  "12.4":
    title: Error Mapping
    requirements:
      - MUST: A custom binding maps each error to a code of its own, keeps the details, and documents the form.
        reason: *binding-document

  "12.5":
    title: Streaming Support
    requirements:
      - MUST: If a custom binding can't stream, the card says so.
        reason: *custom

  "12.6":
    title: Authentication and Authorization
    requirements:
      - MUST: A custom binding takes the card's schemes, defines how credentials and challenges travel, and is secure.
        reason: *custom

  "12.7":
    title: Agent Card Declaration
    requirements:
      - MUST: A card declares a custom binding by its URI, with a full URL.
        rules: [card/unknown-binding, card/bad-url]
        reason: A custom binding that the card leaves out can't be seen.

  "12.8":
    title: Interoperability Testing
    requirements:
      - SHOULD: The authors of a custom binding test it against the standard ones, and give examples and its differences.
        reason: It is about how a binding is developed, and not about traffic.

  "13.1":
    title: Data Access and Authorization Scoping
    requirements:
      - MUST: What a caller gets is limited to what it is authorized for, even if it gives no filter.
        keywords: 3
        rules: [security/other-credentials]
        reason: *own-model
      - MUST: Every request is checked for authorization.
        rules: [security/served-without-auth, security/other-credentials]
        reason: *permissions
      - MUST: ListTasks has only the tasks that the caller may see.
        rules: [security/other-credentials]
        reason: *own-model
      - MUST: Getting, canceling or subscribing to a task, or handling its push configs, takes access to that task.
        keywords: 2
        rules: [security/other-credentials]
        reason: *own-model
      - MUST: Authorization is checked before any lookup that could give away what exists.
        reason: &server-inside It happens inside the server, and leaves no trace in the traffic.
      - SHOULD: An agent documents who may do what.
        reason: *documentation

  "13.2":
    title: Push Notification Security
    requirements:
      - MUST: A push carries the credentials from its config's authentication.
        rules: [push/credentials]
        reason: *other-schemes
      - SHOULD: An agent gives up on a webhook that does not answer in a reasonable time.
        reason: *timeout
      - SHOULD: An agent tries a failed push again, waiting longer each time.
        reason: A retry may come after the run has ended, and the specification lets an agent stop trying.
      - SHOULD: An agent refuses webhooks on private, loopback and link-local addresses.
        rules: [push/private-address]
        reason: Loopback and link-local addresses are reported. A private one is right for a client in the agent's network.
      - MUST: A client checks a push's credentials.
        reason: *webhook-inside
      - SHOULD: A client checks that a push is about a task that it created.
        reason: *webhook-inside
      - MUST: A webhook acknowledges a push with a 2xx status.
        rules: [push/unacknowledged]
      - SHOULD: A push that comes twice has its effect only once.
        reason: *webhook-inside
      - SHOULD: A webhook limits how fast it takes pushes.
        reason: &limits No limit is specified, so traffic that meets none does not show that there is none.
      - SHOULD: A webhook's URL is https.
        keywords: 2
        rules: [push/plain-http]
      - SHOULD: A config's tokens are kept secret, and changed from time to time.
        reason: &storage How secrets are kept, changed and revoked is not in the traffic.
      - SHOULD: An agent stores configs and their credentials safely.
        reason: *storage
      - SHOULD: Each config has a token of its own, which serves no other purpose.
        rules: [push/shared-token]
        reason: Only tokens for different tasks of one peer, in one run, are compared.

  "13.3":
    title: Extended Agent Card Access Control
    requirements:
      - MUST: The extended card is served only to a caller that authenticates by a scheme of the public card.
        keywords: 2
        rules: [security/open-extended-card, security/served-without-auth]
        reason: *validity
      - SHOULD: The extended card comes with fitting caching headers.
        rules: [security/public-extended-card]
        reason: A card that is marked as public is reported. How long it may be kept is the agent's choice.
      - SHOULD: An agent documents what each level of authentication gives.
        reason: *documentation
      - SHOULD: The extended card has nothing that would do harm if it leaked.
        rules: [security/secret-in-card]
        reason: &card-secrets Keys are reported. It takes a reader to tell which other details are internal.
      - MUST: Privileged details go only to a caller with the permission for them.
        reason: *permissions
      - SHOULD: A client uses the extended card in place of the public one while its session lasts.
        reason: *client-memory
      - SHOULD: An agent versions its extended card fittingly, and lets a client drop its cached copy.
        reason: The specification does not say what a fitting version is, and the card may differ for each caller.
      - MUST: Without extendedAgentCard, a request for that card gets UnsupportedOperation.
        rules: [card/capability-undeclared, rpc/wrong-error]
      - MUST: An extended card that is declared and not set up gets ExtendedAgentCardNotConfigured.
        rules: [card/capability-unmet]
        reason: *not-configured

  "13.4":
    title: General Security Best Practices
    requirements:
      - MUST: In production, traffic is encrypted.
        rules: [card/plain-http, security/clear-text, push/plain-http]
        reason: *production
      - SHOULD: TLS is recent, with strong ciphers, and SSL and TLS before 1.2 are turned off.
        keywords: 2
        reason: *tls
      - SHOULD: An agent sends Strict-Transport-Security.
        rules: [security/no-hsts]
        reason: Only the card's response is checked, since one such header covers the host.
      - MUST: An agent checks every parameter before it acts.
        rules: [rpc/lax-validation]
        reason: *agent-limits
      - SHOULD: An agent limits the size and the complexity of messages and files.
        reason: *limits
      - SHOULD: An agent checks or cleans the types of files, and refuses those that it does not expect.
        reason: Traffic does not show whether a file that was accepted was checked or cleaned first.
      - MUST: Credentials are treated as secrets.
        rules: [security/secret-in-message, security/secret-in-card, security/clear-text]
        reason: *storage
      - SHOULD: Credentials are changed from time to time, and can be revoked.
        keywords: 2
        reason: *storage
      - SHOULD: Credentials travel only over encrypted connections.
        rules: [security/clear-text, push/plain-http]
      - SHOULD: An agent logs failed authentications, and slows down guessing.
        reason: *logs
      - SHOULD: An agent logs security events, watches for odd patterns, and keeps an audit trail.
        keywords: 3
        reason: *logs
      - MUST: Logs have no credentials or personal data, unless those are needed and protected.
        reason: *logs
      - SHOULD: An agent limits the rate of every operation, and answers with a fitting error past the limit.
        keywords: 2
        reason: *limits
      - MUST: An agent obeys the data protection laws that apply to it.
        reason: &law It is about how an agent is run, and not about traffic.
      - SHOULD: An agent lets users have their data deleted, and keeps data no longer than is fitting.
        keywords: 2
        reason: *law
      - SHOULD: An agent logs as little sensitive data as it can.
        reason: *logs
      - MUST: A custom binding's definition covers security, authentication and how credentials travel.
        keywords: 2
        reason: *binding-document
      - SHOULD: A custom binding is as secure as the standard ones.
        reason: *custom

  "14.1.1":
    title: application/a2a+json
    requirements:
      - MUST: JSON is in UTF-8.
        rules: [http/not-json, http/not-utf8]
      - MUST: Content is checked against the schema before it is used.
        rules: [rpc/lax-validation]
        reason: Traffic does not show whether a client checks a reply.
      - MUST: Content from users is cleaned, so that it can't inject anything.
        reason: It happens inside the reader. `a2atap chaos` tests a client with hostile content.
      - MUST: A file's URL is checked before it is fetched, so that it can't be used to forge requests.
        reason: The fetch is not A2A traffic, and accepting a message does not show that its files were fetched.
      - MUST: Authentication and authorization are enforced as §7 says.
        rules: [security/served-without-auth, security/other-credentials]
        reason: *validity
      - MUST: Sensitive data in histories and artifacts is protected as the law requires.
        reason: *law

  "14.2.1":
    title: A2A-Version Header
    requirements:
      - MUST: A2A-Version is a major and a minor number.
        rules: [version/malformed, version/patch-number]

  "14.3":
    title: Well-Known URI Registration
    requirements:
      - MUST: The well-known path returns a valid card.
        rules: [card/required, card/missing, http/not-json, shape/type]
      - SHOULD: A card has no credentials and no internal details.
        rules: [security/secret-in-card]
        reason: *card-secrets
      - SHOULD: A card can be fetched over https.
        reason: A card that was fetched over http may be on offer over https as well.
      - SHOULD: A client verifies a card's signatures, if it has any.
        reason: *client-inside
      - MUST: Access to an extended card is controlled.
        rules: [security/open-extended-card, security/served-without-auth]
        reason: *permissions

  "A":
    title: Migration & Legacy Compatibility
    requirements:
      - MUST: Old names and links keep resolving until the version that removes them.
        reason: *editors

  "A.1":
    title: Legacy Documentation Anchors
    requirements:
      - SHOULD: An old anchor stands beside the heading that replaced it.
        reason: *editors

  "A.2":
    title: Migration Guidance
    requirements:
      - SHOULD: A client writes the new names, reads both, and logs a warning when it gets an old one.
        rules: [version/leftover-field, version/mixed-shapes]
        reason: Old names in a 1.0 call are reported. What a client reads and logs is not in the traffic.

  "A.3":
    title: Future Automation
    requirements:
      - MUST: The appendix is edited by hand, and reviewed when the proto changes.
        reason: *editors

# What a rule rests on, where no MUST or SHOULD of the section that it cites says so. An error needs a normative `source`.
grounds:
  - rules: [card/required, version/old-layout]
    source: a2a.proto
    text: The proto marks these fields of a card as required.
  - rules: [shape/one-of]
    source: a2a.proto
    text: The proto makes these fields a oneof.
  - rules: [shape/range]
    source: a2a.proto
    text: The proto gives a page size its least and greatest value, and a history length is a number of messages.
  - rules: [task/changed-after-end]
    source: a2a.proto
    text: The proto calls these states terminal, and a task in one of them takes no more messages.
  - rules: [rpc/id-mismatch]
    source: JSON-RPC 2.0
    text: JSON-RPC 2.0, which the binding is built on, requires a reply to have its request's id.
  - rules: [http/not-json, http/double-encoded]
    source: JSON-RPC 2.0
    text: JSON-RPC 2.0 makes each request and reply a JSON object, and so does ProtoJSON for HTTP+JSON.
  - rules: [http/content-type]
    source: A2A 1.0 §9.1 and A2A 0.3 §3.2
    text: 1.0 lists application/json among the binding's protocol requirements, and 0.3 makes it a MUST.
  - rules: [http/content-encoding]
    source: RFC 9110
    text: HTTP requires Content-Encoding to list the codings that were applied to the body.
  - rules: [stream/content-type, stream/unterminated-event]
    source: Server-Sent Events, in the HTML Standard
    text: The binding streams by Server-Sent Events, whose readers need that content type, and drop an unfinished event.
  - rules: [extension/params, extension/artefact]
    source: The extension's manifest
    text: The extension's own manifest gives the schemas for its params and its wire artefacts.
  - rules: [policy/deny, policy/escalate]
    source: The user's policy
    text: The policy given with --acs makes the decision.
  - rules: [version/malformed]
    text: The section gives the form of a version. The MUST for it is in §14.2.1.
  - rules: [security/signature-invalid]
    text: It takes the steps by which the section has a client verify a signature.
  - rules: [push/shape]
    source: A2A 1.0 §4.3.3 and a2a.proto
    text: The section defines a push as a POST of one StreamResponse, whose fields the proto gives.
  - rules: [rpc/empty-reply, rpc/reserved-code]
    text: The section builds on JSON-RPC 2.0, which defines the members of a reply and the reserved codes.
  - rules: [rpc/error-info-conflict]
    text: The section offers an ErrorInfo to refine the error's code, so the two must not name different errors.
  - rules: [rpc/unknown-method]
    text: The section lists every method of A2A.
  - rules: [card/mixed-layout, card/internal-scheme, card/duplicate-id, extension/bad-uri, security/no-provider,
      shape/wrong-role, task/message-id-reused]
    text: The proto says what the field is for, without a MUST or a SHOULD.
  - rules: [card/legacy-path]
    text: The section names the well-known path, without a MUST or a SHOULD.
  - rules: [extension/undeclared]
    text: The section has an agent declare its extensions in its card, without a MUST or a SHOULD.
  - rules: [task/message-after-end]
    text: The section lists a message to a task that has ended among the causes of an error.
  - rules: [task/left-behind, task/empty-question, task/repeated-question]
    text: The section describes how an agent asks for input and a client answers, without a MUST or a SHOULD.
  - rules: [task/unfinished, http/gave-up]
    text: The section has a send wait for its task, or else leaves it to the client to follow the task.
  - rules: [task/sent-again]
    text: The section lets an agent treat a repeated send as new work.
  - rules: [task/artifact-lost, task/stale-state, task/vanished]
    text: The section defines GetTask as giving a task's current state and artifacts, without a MUST or a SHOULD.
  - rules: [task/answer-twice, task/empty-answer, task/repeated-history]
    text: The section says what messages, artifacts and the history are for. This is legal, and often a mistake.
  - rules: [stream/overwritten-text, stream/doubled-text, stream/scattered-chunks]
    text: The proto defines what append does. This use of it is legal, and often a mistake.
  - rules: [version/leftover-field, shape/unknown-field]
    text: The section has a reader ignore fields that it does not know, so what such a field says is lost.
  - rules: [rpc/call-failed, task/failed, task/not-found, task/purged, task/other-caller, security/denied,
      version/refused, version/none-in-common, card/no-common-binding]
    text: It explains a failure that the section provides for, and need not mean that a requirement was broken.
  - rules: [security/unsigned, security/signature-unchecked, security/own-key]
    text: Signing is optional. This says how far a card's identity is proved.
  - rules: [security/claimed-principal]
    text: The section leaves identity to the transport, so a name in the metadata proves nothing.
