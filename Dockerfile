# chdb needs glibc, so the image is Debian's.
FROM node:24-bookworm-slim AS build
WORKDIR /opt/understudy
COPY . .
RUN npm ci && npm prune --omit=dev --ignore-scripts

FROM node:24-bookworm-slim
WORKDIR /opt/understudy
COPY --from=build /opt/understudy/package.json ./
COPY --from=build /opt/understudy/node_modules node_modules
COPY --from=build /opt/understudy/dist dist
COPY --from=build /opt/understudy/load/scenarios load/scenarios
COPY --from=build /opt/understudy/load/k6 load/k6
RUN ln -s /opt/understudy/dist/harness/cli.js /usr/local/bin/understudy \
  && install -d -o node -g node /var/lib/understudy

USER 1000:1000
WORKDIR /etc/understudy
VOLUME /var/lib/understudy
EXPOSE 8080 9464
ENTRYPOINT ["understudy"]
CMD ["serve"]
