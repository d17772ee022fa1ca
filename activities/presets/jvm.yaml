name: jvm
manifests: ["**/pom.xml", "**/build.gradle{,.kts}"]
checks:
  - { when: [mvnw], run: ./mvnw -B -o test }
  - { when: [pom.xml], run: mvn -B -o test }
  - { when: [gradlew], run: ./gradlew --offline test }
  - { when: [build.gradle, build.gradle.kts], run: gradle --offline test }
oracle:
  - "**/pom.xml#project.build"
  - "**/pom.xml#project.profiles"
  - "**/.mvn/**"
  - "**/{mvnw,gradlew,gradle.properties,junit-platform.properties,testng.xml}"
  - "**/gradle/wrapper/**"
reports:
  - { when: '\bmvnw?\b', junit: "**/target/{surefire,failsafe}-reports/TEST-*.xml" }
  - { when: '\bgradlew?\b', junit: "**/build/test-results/**/TEST-*.xml" }
syntax:
  - files: "**/*.{java,kt,groovy,scala}"
    assertion: '\b(?:assert\w*|verify)\s*\('
    declaration: '@(?:Parameterized)?Test\b'
unrunnable: ["Cannot access .* in offline mode", "No cached version .* available for offline mode"]
litter: ["/target/", "/build/", ".gradle/"]
dependencyFiles: ["**/pom.xml", "**/*.gradle{,.kts}", "**/libs.versions.toml"]
# These tools fetch plugins only as they need them, so set-up runs the tests once, whatever their result.
# The JVM takes a proxy only from its own properties.
setup:
  - when: [mvnw, pom.xml, gradlew]
    run: >-
      (export JAVA_TOOL_OPTIONS="${https_proxy:+-Dhttps.proxyHost=127.0.0.1 -Dhttps.proxyPort=${https_proxy##*:} -Daether.connector.http.useSystemProperties=true}";
      if [ -f gradlew ]; then ./gradlew --no-daemon -q test; elif [ -f mvnw ]; then ./mvnw -B -q test; else mvn -B -q test; fi;
      git clean -fdxq)
toolchains: ["~/.sdkman/candidates"]
packageCaches: ["~/.m2/repository", "~/.m2/wrapper", "~/.gradle/caches", "~/.gradle/wrapper"]
env: [JAVA_HOME, MAVEN_OPTS, GRADLE_OPTS]
registries:
  hosts: [repo.maven.apache.org, repo1.maven.org, plugins.gradle.org, services.gradle.org]
