import { readFileSync } from "node:fs";
import {
  Client,
  Connection,
  type ConnectionOptions,
  isGrpcServiceError,
  WorkflowExecutionAlreadyStartedError,
  WorkflowNotFoundError,
  type WorkflowStartOptions,
} from "@temporalio/client";
import type { Control } from "../../schemas/decision.ts";
import { UserError } from "../../schemas/user-error.ts";
import { homeQueue, SEARCH_ATTRIBUTES, TASK_QUEUE } from "../../workflows/names.ts";
import { type Engine, workflowIdOf } from "../engine.ts";
import { loadRun } from "../evidence/run.ts";
import { sendRun } from "../hub/exchange.ts";
import { onCluster } from "../installation.ts";
import { homeId } from "../watchers/store.ts";

const KEYWORD = 2;
const ALREADY_EXISTS = 6;

/** The cluster that Temporal's own variables name. */
export function clusterOptions(): Pick<ConnectionOptions, "address"> & {
  apiKey?: string;
  tls?: ConnectionOptions["tls"];
} {
  const { env } = process;
  const file = (name: string): Buffer | undefined => {
    const [path, data] = [env[`TEMPORAL_TLS_${name}_PATH`], env[`TEMPORAL_TLS_${name}_DATA`]];
    return path ? readFileSync(path) : data ? Buffer.from(data) : undefined;
  };
  const [crt, key, serverRootCACertificate] = [file("CLIENT_CERT"), file("CLIENT_KEY"), file("SERVER_CA_CERT")];
  const serverNameOverride = env.TEMPORAL_TLS_SERVER_NAME || undefined;
  const apiKey = env.TEMPORAL_API_KEY || undefined;
  const implied = Boolean(apiKey || crt || serverRootCACertificate || serverNameOverride);
  const secure = env.TEMPORAL_TLS ? /^(1|true)$/i.test(env.TEMPORAL_TLS) : implied;
  const clientCertPair = crt && key ? { crt, key } : undefined;
  const tls = secure && { clientCertPair, serverRootCACertificate, serverNameOverride };
  return { address: env.TEMPORAL_ADDRESS, apiKey, tls };
}

export function clusterNamespace(): string {
  return process.env.TEMPORAL_NAMESPACE || "default";
}

export async function connectToCluster(): Promise<Client> {
  try {
    const connection = await Connection.connect(clusterOptions());
    const client = new Client({ connection, namespace: clusterNamespace() });
    await registerSearchAttributes(client);
    return client;
  } catch (error) {
    throw new UserError(
      `Temporal at ${process.env.TEMPORAL_ADDRESS} cannot be used: ${(error as Error).message}`,
      "Check TEMPORAL_ADDRESS, TEMPORAL_NAMESPACE and the TLS or API key variables, or unset them to use the local service.",
    );
  }
}

/** Returns whether any was missing, as on a new namespace. */
export async function registerSearchAttributes(client: Client): Promise<boolean> {
  const { operatorService } = client.connection as Connection;
  const { namespace } = client.options;
  const { customAttributes } = await operatorService.listSearchAttributes({ namespace });
  const missing = Object.values(SEARCH_ATTRIBUTES).filter((name) => !(name in customAttributes));
  if (missing.length === 0) return false;
  const searchAttributes = Object.fromEntries(missing.map((name) => [name, KEYWORD]));
  await operatorService.addSearchAttributes({ namespace, searchAttributes }).catch((error) => {
    if (!isGrpcServiceError(error) || error.code !== ALREADY_EXISTS) throw error;
  });
  return true;
}

/** Starts and signals runs on the Temporal behind `client`. */
export function temporalEngine(client: Client): Engine {
  const signal = async (id: string, action: Control["action"], token?: string): Promise<void> => {
    await client.workflow.signalWithStart("run", { ...startOptions(id), signal: action, signalArgs: [token] });
  };
  const start = async (id: string): Promise<void> => {
    await sendRun(loadRun(id));
    await client.workflow.start("run", startOptions(id)).catch((error) => {
      if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
    });
  };
  const revive = async (id: string): Promise<void> => {
    const handle = client.workflow.getHandle(workflowIdOf(loadRun(id)));
    const found = await handle.describe().catch((error) => {
      if (error instanceof WorkflowNotFoundError) return null;
      throw error;
    });
    if (found?.status.name === "TERMINATED" && found.taskQueue === TASK_QUEUE) return signal(id, "stop");
    if (found?.status.name === "RUNNING") {
      if (found.taskQueue === TASK_QUEUE) return;
      await handle.terminate("The run moves to a new engine version");
    }
    await start(id);
  };
  const watch: Engine["watch"] = async (name, action) => {
    const home = homeId();
    const options = { workflowId: `watcher-${name}-${home}`, taskQueue: TASK_QUEUE, staticSummary: `Watcher ${name}` };
    const queue = onCluster() ? homeQueue(home) : TASK_QUEUE;
    await client.workflow.signalWithStart("watcher", {
      ...options,
      args: [name, queue],
      signal: action,
      signalArgs: [],
    });
  };
  return { start, signal, revive, watch };
}

function startOptions(id: string): WorkflowStartOptions<(id: string) => Promise<unknown>> {
  const run = loadRun(id);
  const { repository, makers, objective } = run.contract;
  return {
    args: [id],
    workflowId: workflowIdOf(run),
    taskQueue: TASK_QUEUE,
    staticSummary: objective.replace(/[^\p{L}\p{N} ,.'-]+/gu, " ").slice(0, 90),
    searchAttributes: {
      [SEARCH_ATTRIBUTES.run]: [id],
      [SEARCH_ATTRIBUTES.repository]: [repository.name],
      [SEARCH_ATTRIBUTES.agent]: [makers[0]?.use ?? "command"],
      [SEARCH_ATTRIBUTES.state]: ["running"],
    },
  };
}
