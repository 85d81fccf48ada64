// @ts-check
// Puts one C++ RakNet peer under the control of a Go test: commands come on standard
// input and messages leave on standard output, as one JSON object a line.
//
//   node driver.js client|server PORT PROTOCOL
'use strict'

const readline = require('node:readline')

/**
 * @typedef {object} NativeClient
 * @property {(onMessages: (messages: ArrayBuffer[]) => void) => void} listen
 * @property {() => void} connect
 * @property {() => void} ping
 * @property {(data: ArrayBuffer, priority: number, reliability: number, channel: number, broadcast: boolean) => number} send
 * @property {() => void} close
 *
 * @typedef {object} NativeServer
 * @property {(onMessages: (messages: [ArrayBuffer, string, string][]) => void) => void} listen
 * @property {(ip: string, port: number, data: ArrayBuffer, priority: number, reliability: number, channel: number, broadcast: boolean) => number} send
 * @property {() => void} close
 *
 * @typedef {object} Native
 * @property {new (host: string, port: number, options: object) => NativeClient} RakClient
 * @property {new (host: string, port: number, options: object) => NativeServer} RakServer
 *
 * @typedef {object} Command
 * @property {'connect' | 'ping' | 'send' | 'close'} op
 * @property {string} data in base64
 * @property {number} reliability
 * @property {number} channel
 *
 * @typedef {Partial<Record<Command['op'], (command: Command) => void>>} Peer
 */

const host = '127.0.0.1'
const highPriority = 1
// A driver whose test has died must not stay behind.
const lifetimeMs = 120_000

// The package's own entry point wants its install script, and hides every message below 134.
/** @type {Native} */
const native = require(require.resolve('raknet-native/prebuilds/linux-5-x64/node-raknet.node'))

/** @param {object} event */
function report (event) {
  // The library prints banners of its own, not always with a newline.
  process.stdout.write('\n' + JSON.stringify(event) + '\n')
}

/** @param {ArrayBuffer} message */
function reportMessage (message) {
  report({ data: Buffer.from(message).toString('base64') })
}

/** @param {Command} command */
function payload (command) {
  // A Buffer may share its ArrayBuffer, and the library sends all of one.
  return new Uint8Array(Buffer.from(command.data, 'base64')).buffer
}

/**
 * @param {number} port
 * @param {number} protocolVersion
 * @returns {Peer}
 */
function startClient (port, protocolVersion) {
  const client = new native.RakClient(host, port, { protocolVersion })
  client.listen(messages => messages.forEach(reportMessage))
  return {
    connect: () => client.connect(),
    ping: () => client.ping(),
    send: command => client.send(payload(command), highPriority, command.reliability, command.channel, false),
    close: () => client.close()
  }
}

/**
 * The server sends to the client that it last heard.
 * @param {number} port
 * @param {number} protocolVersion
 * @returns {Peer}
 */
function startServer (port, protocolVersion) {
  const server = new native.RakServer(host, port, { maxConnections: 4, protocolVersion })
  let clientPort = 0
  server.listen(messages => {
    for (const [message, address] of messages) {
      clientPort = Number(address.split('/')[1])
      reportMessage(message)
    }
  })
  return {
    send: command => server.send(host, clientPort, payload(command), highPriority, command.reliability, command.channel, false),
    close: () => server.close()
  }
}

const [role, port, protocol] = process.argv.slice(2)
const peer = (role === 'server' ? startServer : startClient)(Number(port), Number(protocol))
const die = () => process.kill(process.pid, 'SIGKILL') // exit would wait for the library's threads
setTimeout(die, lifetimeMs)
readline.createInterface({ input: process.stdin }).on('close', die).on('line', line => {
  /** @type {Command} */
  const command = JSON.parse(line)
  const run = peer[command.op]
  if (run === undefined) throw new Error(`a ${role} cannot ${command.op}`)
  run(command)
})
report({ ready: true })
