# The parts of the document that no .proto file can say.
openapi: 3.1.0
info:
  title: Bothy
  version: v1
  description: |-
    The REST facade of the gRPC package `bothy.v1`.

    Members are snake_case, ids are UUIDv7, times are RFC 3339 in UTC, and 64-bit numbers are decimal strings.
    A request with an unknown member is refused. An answer never holds `null`, and may gain members in a later release.
servers:
  - url: /
security:
  - token: []
paths:
  /api/v1/openapi.json:
    get:
      operationId: GetOpenAPI
      tags: [InstanceService]
      summary: Returns this document.
      security: []
      responses:
        "200":
          description: OpenAPI 3.1.
          headers:
            Correlation-Id: {$ref: "#/components/headers/Correlation-Id"}
          content:
            application/json:
              schema: {type: object}
webhooks:
  # Copied for every event type.
  event:
    post:
      description: One signed request per event, in order for each subscription. After a failure it is sent again, with the same `webhook-id`.
      security: []
      parameters:
        - $ref: "#/components/parameters/webhook-id"
        - $ref: "#/components/parameters/webhook-timestamp"
        - $ref: "#/components/parameters/webhook-signature"
        - $ref: "#/components/parameters/webhook-replay"
      responses:
        2XX:
          description: The receiver has the event.
        default:
          description: The attempt has failed. A redirect is not followed.
components:
  securitySchemes:
    token:
      type: http
      scheme: bearer
      description: A session or an API token. An app, or a token with scopes, needs the scopes that an operation lists.
    webhookToken:
      type: http
      scheme: bearer
      description: The token of an incoming webhook, which is the last segment of its URL.
  headers:
    Correlation-Id:
      description: Finds this request in the server's log.
      required: true
      schema: {type: string, format: uuid}
    Idempotent-Replay:
      description: Present if an earlier request did the work and this one changed nothing.
      schema: {type: string, const: "true"}
    RateLimit:
      description: The bucket, what is left in it (`r`) and the seconds until it refills (`t`).
      schema: {type: string, pattern: '^"rl\.[a-z_]+";r=\d+;t=\d+$'}
    RateLimit-Policy:
      description: The bucket and its quota (`q`) per window of seconds (`w`).
      schema: {type: string, pattern: '^"rl\.[a-z_]+";q=\d+;w=60$'}
    Retry-After:
      description: How many seconds to wait before the next try.
      schema: {type: string, pattern: '^\d+$'}
  parameters:
    Idempotency-Key:
      name: Idempotency-Key
      in: header
      description: Makes a retry safe. The same key with the same content gets the first answer again; with other content, 422.
      schema: {type: string, minLength: 1, maxLength: 255}
    Last-Event-ID:
      name: Last-Event-ID
      in: header
      description: Takes the place of `after` when a stream is resumed.
      schema: {type: string, format: int64}
    webhook-id:
      name: webhook-id
      in: header
      required: true
      description: The id of the event.
      schema: {type: string, format: uuid}
    webhook-timestamp:
      name: webhook-timestamp
      in: header
      required: true
      description: When this attempt was signed, in seconds since 1970.
      schema: {type: string, pattern: '^\d+$'}
    webhook-signature:
      name: webhook-signature
      in: header
      required: true
      description: Standard Webhooks signatures over `id.timestamp.body`, separated by spaces. `v1` is HMAC-SHA-256 and `v1a` is Ed25519.
      schema: {type: string}
    webhook-replay:
      name: webhook-replay
      in: header
      description: Present on a replay or a redelivery.
      schema: {type: string, const: "true"}
  requestBodies:
    Post:
      description: |-
        At most `webhook_in.max_body_bytes`. The format is recognised from the body and from a forge's event header,
        whatever the content type says. Multipart is refused.
      required: true
      content:
        application/json:
          schema:
            anyOf:
              - $ref: "#/components/schemas/bothy.v1.NativePost"
              - $ref: "#/components/schemas/AlertNotification"
              - $ref: "#/components/schemas/SlackPost"
              - $ref: "#/components/schemas/DiscordPost"
              - description: An event of GitHub, GitLab, Gitea or Forgejo with its event header, or what the webhook's template reads.
                type: [object, array]
          example: {content_md: The backup of **db1** is done.}
        application/x-www-form-urlencoded:
          schema:
            type: object
            required: [payload]
            properties:
              payload: {type: string, contentMediaType: application/json}
        text/plain:
          schema: {type: string, minLength: 1}
  schemas:
    bothy.v1.NativePost:
      description: The `native` format, the only one that refuses unknown members.
      type: object
      additionalProperties: false
      required: [content_md]
      properties:
        content_md: {type: string, minLength: 1, description: "Markdown of at most `message.max_content_bytes`, stored as it is. Mentions in it notify nobody."}
        title: {type: string, description: "Starts a thread. A forum needs it, unless a thread is named."}
        thread_id: {type: string, format: uuid, description: A thread of the webhook's channel.}
        client_msg_id: {type: string, format: uuid, description: "A UUIDv7 of the sender's choice. However often it is sent, there is one message."}
        key: {type: string, description: "Edits the message that this webhook posted with the same key, if there is one."}
    AlertNotification:
      description: A notification of Alertmanager or Grafana.
      type: object
      additionalProperties: true
      required: [status, alerts]
      properties:
        status: {type: string, enum: [firing, resolved]}
        alerts: {type: array, minItems: 1, items: {type: object}}
    SlackPost:
      description: A message for Slack, Mattermost or Rocket.Chat.
      type: object
      anyOf: [{required: [text]}, {required: [blocks]}, {required: [attachments]}]
    DiscordPost:
      description: A message for Discord.
      type: object
      anyOf: [{required: [content]}, {required: [embeds]}]
    Problem:
      description: An error, as in RFC 9457.
      type: object
      required: [type, title, status, code, instance, correlation_id]
      properties:
        type: {type: string, format: uri}
        title: {type: string}
        status: {type: integer}
        code: {type: string, description: What a program should branch on.}
        reason: {type: string, description: Narrows `forbidden` and `conflict`.}
        detail: {type: string, description: How to mend the request.}
        errors:
          type: array
          items:
            type: object
            required: [pointer, code, detail]
            properties:
              pointer: {type: string, description: "A JSON pointer to the member at fault, or empty for the whole request."}
              code: {type: string, description: Treat one that you do not know like `invalid`.}
              detail: {type: string}
        instance: {type: string, description: "The path of the request, without any token."}
        correlation_id: {type: string, format: uuid}
