# A tag such as v1.2.3 publishes the images, and then the chart that names them, under the repository's owner.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  REGISTRY: ghcr.io

jobs:
  names:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    outputs:
      version: ${{ steps.names.outputs.version }}
      prefix: ${{ steps.names.outputs.prefix }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - id: names
        name: Check the tag against package.json
        run: |
          version=$(node -p 'require("./package.json").version')
          if [[ $GITHUB_REF_NAME != "v$version" ]]; then
            echo "::error::the tag is $GITHUB_REF_NAME, but package.json has the version $version"
            exit 1
          fi
          echo "version=$version" >>"$GITHUB_OUTPUT"
          echo "prefix=$REGISTRY/${GITHUB_REPOSITORY_OWNER,,}/" >>"$GITHUB_OUTPUT"

  ci:
    needs: names
    uses: ./.github/workflows/ci.yaml

  images:
    needs: [names, ci]
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: read
      packages: write
    strategy:
      matrix:
        include:
          - { program: coordinator, target: "", suffix: "", platforms: "linux/amd64,linux/arm64" }
          - { program: agent, target: linux, suffix: "", platforms: "linux/amd64,linux/arm64" }
          - { program: agent, target: windows, suffix: -windows, platforms: windows/amd64 }
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: docker/setup-buildx-action@d7f5e7f509e45cec5c76c4d5afdd7de93d0b3df5
      - uses: docker/login-action@650006c6eb7dba73a995cc03b0b2d7f5ca915bee
        with:
          registry: ${{ env.REGISTRY }}
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - uses: docker/build-push-action@f9f3042f7e2789586610d6e8b85c8f03e5195baf
        with:
          context: .
          file: Dockerfile.${{ matrix.program }}
          target: ${{ matrix.target }}
          platforms: ${{ matrix.platforms }}
          tags: ${{ needs.names.outputs.prefix }}berth-${{ matrix.program }}:${{ needs.names.outputs.version }}${{ matrix.suffix }}
          labels: |
            org.opencontainers.image.source=${{ github.server_url }}/${{ github.repository }}
            org.opencontainers.image.revision=${{ github.sha }}
            org.opencontainers.image.version=${{ needs.names.outputs.version }}
            org.opencontainers.image.licenses=Apache-2.0
          push: true

  chart:
    needs: [names, images]
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: read
      packages: write
    env:
      VERSION: ${{ needs.names.outputs.version }}
      PREFIX: ${{ needs.names.outputs.prefix }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: azure/setup-helm@dda3372f752e03dde6b3237bc9431cdc2f7a02a2
        with:
          version: v4.2.0
      - id: package
        name: Package the chart with the release's images as its defaults
        run: |
          sed -i "s|^\(  berth.dev/image-prefix:\).*|\1 \"$PREFIX\"|" deploy/helm/berth/Chart.yaml
          helm package deploy/helm/berth --version "$VERSION" --app-version "$VERSION"
      - name: Push the chart
        env:
          TOKEN: ${{ github.token }}
        run: |
          helm registry login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          helm push "berth-$VERSION.tgz" "oci://${PREFIX}charts"
